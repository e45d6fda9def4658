// A graph in the making. Each node is evaluated as it is drawn, so the graph is valid by
// construction, and no rule about the shapes that an op takes is written here.
#ifndef GRAPNEL_TESTS_OP_GRAPHS_DRAFT_H_
#define GRAPNEL_TESTS_OP_GRAPHS_DRAFT_H_

#include "host/interpreter/samples.h"
#include "host/ops/op_signature.h"
#include "tests/op_graphs/case.h"

namespace grapnel::host::op_graphs {

inline constexpr int64_t kMostElements = 1024;
inline constexpr int64_t kMostAxes = 8;

class Draft {
 public:
  explicit Draft(uint64_t seed);

  int64_t Between(int64_t least, int64_t most) { return least + random_.Below(most - least + 1); }
  bool Chance(int percent) { return random_.Below(100) < percent; }
  template <typename T>
  T OneOf(std::initializer_list<T> items) {
    return items.begin()[random_.Below(std::ssize(items))];
  }
  template <typename Items>
  auto AnyOf(const Items& items) {
    return items[random_.Below(std::ssize(items))];
  }
  template <typename Items>
  void Shuffle(Items& items) {
    for (int64_t i = 1; i < std::ssize(items); ++i) std::swap(items[i], items[Between(0, i)]);
  }

  DType AnyType();
  Dims AnyShape();
  // A literal of these numbers. The last one repeats.
  static std::string Literal(DType type, std::span<const int64_t> dims,
                             std::span<const double> numbers);
  std::string AnyLiteral(DType type, std::span<const int64_t> dims, bool is_positive = false);

  std::string NewName() { return Concat("n", name_count_++); }
  // Adds the node that `definition` spells, such as "Neg(x)", and returns its name.
  std::string Add(std::string_view definition);
  Operand Constant(const std::string& literal);
  // A Placeholder, or in a function a constant.
  Operand Input(DType type, std::span<const int64_t> dims);
  // One of the pool, most often the newest.
  Operand Pick() { return Chance(65) ? pool.back() : AnyOf(pool); }
  void Offer(const Operand& operand);

  Case made;
  // What later nodes may read.
  std::vector<Operand> pool;
  // The type of most inputs, so that ops can be joined.
  DType usual_type;
  // The cluster marks that nodes draw from, if any.
  std::vector<std::string> marks;
  // Inside a function or a branch.
  bool is_nested = false;

 private:
  Random random_;
  int name_count_ = 0;
  // Whether the inputs are whole numbers, whose sums and products are exact.
  bool is_whole_;
};

AttrPtr Parsed(const std::string& literal, bool as_float = false);
// Whether a rewrite that rounds in another way leaves it near what it is.
bool IsTame(const Tensor& tensor);

// operands.cc

// Every op that has an evaluator.
const std::vector<const OpSignature*>& EvaluatedOps();
const OpSignature& OpNamed(std::string_view name);
const OpSignature& AnyOp(Draft& draft);
using Accept = std::function<bool(const Tensor&)>;
// Adds a node of `op` that reads `subject`. It gives no outputs, and adds nothing, if none of a few
// draws of operands and attributes is evaluated and accepted.
std::vector<Operand> Apply(Draft& draft, const OpSignature& op, const Operand& subject,
                           const Accept& accept = nullptr);

// motifs.cc

Case Generate(uint64_t seed);

}  // namespace grapnel::host::op_graphs

#endif  // GRAPNEL_TESTS_OP_GRAPHS_DRAFT_H_
