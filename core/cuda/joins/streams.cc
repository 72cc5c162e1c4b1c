// A normalisation and the streamed products that read it, as one launch.
#include <algorithm>

#include "cuda/joins/joins.h"
#include "cuda/products/stream.h"
#include "graph/build.h"
#include "graph/views.h"

namespace omnifer::cuda {
namespace {

// Every block reads all the rows' inputs.
constexpr int64_t kMostElements = 16 << 10;
constexpr int64_t kMostFolds = 4;

class StreamsJoin : public Join {
 public:
  StreamsJoin(const Node& first, bool has_rows, const std::vector<const Product*>& products)
      : Join(first, products.size() + (has_rows ? 1 : 0)), has_rows_(has_rows), streamer_(*this, products) {}

  bool launch(std::span<const Step> steps, Launcher& launcher) const override {
    if (std::ranges::any_of(steps, &Step::empty)) return false;
    const Operand& left = steps.back().call.inputs[0];
    const int64_t rows = left.count() / left.shape.back();
    if (!streamer_.takes(rows) || (has_rows_ && left.count() > kMostElements)) return false;
    const Call call = joint_call(steps);
    if (!is_aligned(call)) return false;
    streamer_.launch(call, rows, launcher);
    return true;
  }

 private:
  bool has_rows_;
  Streamer streamer_;
};

bool makes_left(const Node& rows, const Node& product) {
  const Value& left = product.inputs[0];
  if (left.node != &rows || !is_whole(left) || left.dim(-1) != rows.outputs[0].shape.back()) return false;
  const Expr& expr = rows.primitive->expr;
  const auto is_fold = [](const Instr& instr) { return is_row_function(instr.fn); };
  const auto is_wide_fold = [&](const Instr& instr) { return is_fold(instr) && instr.type != DType::kFloat32; };
  return rows.primitive->as<RowMap>().is_along_last_axis() && left.dim(-1).upper() <= kMostElements &&
         std::ranges::count_if(expr, is_fold) <= kMostFolds && std::ranges::none_of(expr, is_wide_fold);
}

}  // namespace

std::unique_ptr<Join> make_streams_join(const Ahead& ahead) {
  const size_t first = ahead.node(0).kind() == Kind::kRows ? 1 : 0;
  std::vector<const Product*> products;
  for (size_t i = first; i < ahead.size() && products.size() < StreamArguments::kMostProducts; ++i) {
    const Product* product = product_of(*ahead.kernels[i]);
    if (product == nullptr || !Streamer::suits(*product)) break;
    const Values& inputs = product->node.inputs;
    if (i > first ? !Streamer::are_alike(*products[0], *product)
                  : first > 0 && !makes_left(ahead.node(0), product->node))
      break;
    // Of what the launch makes, a thread sees only the elements that it has stored itself.
    const auto is_unseen = [&](const Value& x) {
      return ahead.makes(x, i) && (x.node->kind() == Kind::kRows || !is_whole(x) || x.shape != x.buffer().shape);
    };
    if (std::any_of(inputs.begin() + 2, inputs.end(), is_unseen)) break;
    products.push_back(product);
  }
  if (first + products.size() < 2 || !Streamer::is_worthwhile(products)) return nullptr;
  return std::make_unique<StreamsJoin>(ahead.node(0), first > 0, products);
}

}  // namespace omnifer::cuda
