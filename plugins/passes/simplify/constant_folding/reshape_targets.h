// Makes the target of a Reshape constant where only one of its sizes is open.
//
//   Reshape(x: <n,3,4>, [n, 12])  ->  Reshape(x, [-1, 12])
//   Reshape(x: <n,3,4>, [n, -1])  ->  Reshape(x, [-1, 12])
//
// It must be proved that -1 stands for n, so a Reshape that could fail still does. For that, sizes
// are followed as products of symbols, also through the `Reshape(x, [-1, 4])` and `Prod` with which
// a dense layer flattens its input and restores it.
#ifndef GRAPNEL_PLUGINS_CONSTANT_FOLDING_RESHAPE_TARGETS_H_
#define GRAPNEL_PLUGINS_CONSTANT_FOLDING_RESHAPE_TARGETS_H_

#include <grapnel/context.hpp>
#include <grapnel/graph.hpp>
#include <map>

namespace grapnel::folding {

/// Is shown the nodes of one graph, inputs first.
class ReshapeTargets {
 public:
  /// For a Mul or a Prod.
  void NoteProduct(Node node);
  /// Returns whether `reshape` was replaced.
  bool Simplify(Node reshape, Context context);

 private:
  struct Product {
    friend bool operator==(const Product&, const Product&) = default;

    int64_t factor = 1;
    // Sorted.
    std::vector<grapnel_dim> symbols;
  };

  std::optional<Product> ProductOf(List<Dim> factors) const;
  std::optional<Product> ProductIn(Output scalar) const;
  void Define(Dim symbol, const Product& product);
  void Learn(Node node);
  std::optional<std::vector<int64_t>> ConstantTarget(Node reshape) const;

  // Most graphs have no open target, so nodes are not looked at until one turns up.
  std::vector<Node> unlearned_;
  std::map<grapnel_dim, Product> definitions_;
  // Inference gives a product of open sizes a symbol only once it is packed into a vector.
  std::map<Node, Product> products_;
};

}  // namespace grapnel::folding

#endif  // GRAPNEL_PLUGINS_CONSTANT_FOLDING_RESHAPE_TARGETS_H_
