// The moves between two trips of a loop: one launch stacks and decides, and a second carries. The grid's y is the move.
// Each launch writes only that one of the two counters which the other reads.

template <class Unit>
DEVICE void move_units(i64 from, i64 to, i64 bytes) {
  for (i64 i = global_thread(); i < bytes / i64(sizeof(Unit)); i += gridDim.x * blockDim.x) {
    address<Unit>(to)[i] = address<Unit>(from)[i];
  }
}

KERNEL(256) omnifer_circuit(PARAMS) {
  begin();
  const i64 trip = *address<i64>(p.carries != 0 ? p.next : p.trip);
  if (trip < 0) return;
  if (global_thread() == 0 && blockIdx.y == 0) {
    if (p.carries != 0) {
      *address<i64>(p.trip) = trip;
    } else {
      *address<i64>(p.next) =
          trip + 1 < p.end && (p.goes_on == nullptr || *address<u8>(p.goes_on) != 0) ? trip + 1 : -1;
    }
  }
  const auto& move = p.moves[blockIdx.y];
  const i64 from = move.from + trip * move.from_step;
  const i64 to = move.to + trip * move.to_step;
  const i64 bits = from | to | move.bytes;
  if (bits % 16 == 0) {
    move_units<Pack<u32, 4>>(from, to, move.bytes);
  } else if (bits % 4 == 0) {
    move_units<u32>(from, to, move.bytes);
  } else {
    move_units<u8>(from, to, move.bytes);
  }
}
