// The doctor's proof that a GPU works.
#include "cuda/doctor/trial.h"

#include "base/error.h"

namespace omnifer::cuda {

void run_trial(const Gpu& /*gpu*/, Library /*library*/) { fail(Code::kUnsupported, "this build has no GPU device"); }

}  // namespace omnifer::cuda
