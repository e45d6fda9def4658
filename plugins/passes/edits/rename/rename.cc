// Says what OUT's user calls some tensors, or the keys of a signature.
//
// It only asks. The host gives the names when it writes the model, so that flags and later passes
// go on using the old ones.

#include <grapnel/plugin.hpp>
#include <map>

namespace grapnel {
namespace {

struct Rename {
  static constexpr auto kName = "rename";
  static constexpr auto kSummary = "Renames the nodes of a GraphDef, or the keys of a SavedModel.";

  std::vector<std::string_view> names;

  void Describe(Options& options) {
    options.Add("names", names, "Each is OLD=NEW, where OLD is a key or a tensor.");
  }

  void Run(Model model, Context context) const {
    std::map<std::string_view, std::string_view> new_names;
    for (const std::string_view word : names) {
      const size_t equals = word.find('=');
      if (equals == std::string_view::npos || equals == 0 || equals + 1 == word.size())
        return context.Refuse(std::string("expected OLD=NEW, not ").append(word));
      const std::string_view name = word.substr(0, equals);
      const std::string_view new_name = word.substr(equals + 1);
      if (new_names.try_emplace(name, new_name).first->second != new_name)
        return context.Refuse(std::string(name).append(" is given two new names"));
    }
    for (const auto& [name, new_name] : new_names) {
      model.Rename(name, new_name);
      context.Count("names given");
    }
  }
};

}  // namespace
}  // namespace grapnel

GRAPNEL_PLUGIN("rename", "1.0", grapnel::Rename)
