// A cache in pages: a pool [pages, heads, rows in a page, size], and a table [batch, pages] with each sequence's.
#pragma once

#include "graph/build.h"

namespace omnifer {

// The table, for a batch of that size.
Value table_for(const Value& table, const Dim& batch);

// The first `count` rows of each sequence, as [batch, heads, count, size]. That is a copy, unless only attention reads
// it: a pass then has that look into the pool.
Value read_pages(const Value& pool, const Value& table, const Dim& count);

// The pool with `rows`, [batch, heads, length, size], at their `places` in their sequences, [batch, length].
Value write_pages(const Value& pool, const Value& table, const Value& rows, const Value& places);

// The table with each number made one in [0, count). A negative one counts from the end, and any other fails the run.
Value checked_pages(const Value& table, const Dim& count);

}  // namespace omnifer
