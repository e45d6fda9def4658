// Strips the attributes that have their default values, or adds those that are absent.
//
//   MatMul(a, b) {T: float, grad_a: false}   <->   MatMul(a, b) {T: float}
//
// Stripped, a graph loads in a TensorFlow that is older than some of its attributes. With all of
// them it can be read by a tool that knows no defaults. An unknown op is left alone.

#include <grapnel/plugin.hpp>
#include <map>

namespace grapnel {
namespace {

class Defaults {
 public:
  // None if the attribute has no default.
  Attr Of(Node node, std::string_view name) {
    const auto [entry, is_new] = known_.try_emplace({node.op(), name});
    if (is_new) {
      const Trial undone;
      node.SetAttr(name, {});
      entry->second = node.attr(name);
    }
    return entry->second;
  }

 private:
  std::map<std::pair<std::string_view, std::string_view>, Attr> known_;
};

// To set an attribute drops the recorded shapes, which still hold here.
void SetKeepingShapes(Node node, const NamedAttr& attr) {
  const Attr shapes = node.own_attr("_output_shapes");
  node.SetAttr(attr.name, attr.value);
  node.SetAttr("_output_shapes", shapes);
}

struct DefaultAttributes {
  static constexpr auto kName = "default_attributes";
  static constexpr auto kSummary = "Strips the attributes that have default values, or adds them.";

  enum class Mode { kStrip, kAdd };
  Mode mode = Mode::kStrip;

  void Describe(Options& options) {
    options.AddEnum("mode", mode, "Whether to strip them or to add them.", "strip add");
  }

  void Run(Graph graph, Context context) const {
    Defaults defaults;
    for (const Node node : graph.Nodes()) {
      if (node.is_opaque() || node.is("_Feed")) continue;
      for (const NamedAttr& attr : node.attrs()) {
        if (attr.name.starts_with('_')) continue;
        const bool is_present = static_cast<bool>(node.own_attr(attr.name));
        if (mode == Mode::kAdd && !is_present) {
          SetKeepingShapes(node, attr);
          context.Count("attributes added");
        } else if (mode == Mode::kStrip && is_present &&
                   attr.value == defaults.Of(node, attr.name)) {
          SetKeepingShapes(node, {attr.name, {}});
          context.Count("attributes stripped");
        }
      }
    }
  }
};

}  // namespace
}  // namespace grapnel

GRAPNEL_PLUGIN("default_attributes", "1.0", grapnel::DefaultAttributes)
