// A model that takes every path of a run: packed weights, a size that only a run tells, a branch and a loop.
#pragma once

#include <memory>
#include <vector>

#include "runtime/session.h"

namespace omnifer::test {

std::unique_ptr<Session> open_sample(const SessionOptions& options = {});

// Its output for an input of that many rows.
std::vector<double> run_sample(Session& session, int64_t rows, int64_t trips, Interrupt& interrupt);
std::vector<double> run_sample(Session& session, int64_t rows);

}  // namespace omnifer::test
