// What is registered under which name, from which file.
#ifndef GRAPNEL_HOST_REGISTRY_REGISTRY_H_
#define GRAPNEL_HOST_REGISTRY_REGISTRY_H_

#include <deque>
#include <map>
#include <variant>

#include "grapnel/c/plugin.h"
#include "host/ops/op_catalog.h"

namespace grapnel::host {

struct Plugin {
  std::string file;
  bool is_bundled = false;
  std::string name;
  std::string version;
  uint32_t abi_needed = 0;
  std::vector<std::string> op_signatures;
};

// An enum is held as its word.
using OptionItem = std::variant<bool, int64_t, double, std::string>;
// One item, unless the option is a list.
using OptionValue = std::vector<OptionItem>;

struct Option {
  std::string name;
  std::string summary;
  // Of an item: one of GRAPNEL_OPTION_*.
  int32_t type = 0;
  bool is_list = false;
  OptionValue default_value;
  double minimum = 0;
  double maximum = 0;
  // The words of an enum.
  std::vector<std::string> choices;
};

struct Pass {
  const Plugin* plugin = nullptr;
  std::string name;
  std::string summary;
  std::string gives_up;
  bool is_model_pass = false;
  std::vector<Option> options;
  decltype(grapnel_pass::run) run = nullptr;
  const void* state = nullptr;
  // GRAPNEL_GIVES_UP_*.
  uint32_t gives_up_parts = 0;
};

struct Handler {
  const Plugin* plugin = nullptr;
  std::string name;
  std::string summary;
  // GRAPNEL_SHAPE_FUNCTION, GRAPNEL_EVALUATOR or GRAPNEL_COST_HANDLER.
  int32_t kind = 0;
  std::vector<std::string_view> ops;
  decltype(grapnel_handler::run) run = nullptr;
  const void* state = nullptr;
};

// "shape function", "evaluator" or "cost handler".
std::string_view HandlerKindName(int32_t kind);
// "1.0".
std::string AbiName(uint32_t abi);

// Two files register one name. That matters only to a pipeline that uses the name.
struct Clash {
  std::string Message() const;

  // "pass", or the kind of a handler.
  std::string_view what;
  std::string name;
  const Plugin* first;
  const Plugin* second;
};

class Registry {
 public:
  // Checks a plugin's descriptors and takes all of them or none. A name that another file has taken
  // goes on finding what that file registered.
  absl::Status Add(std::string file, bool is_bundled, const grapnel_plugin* entry);

  const std::deque<Plugin>& plugins() const { return plugins_; }
  // By name.
  const std::map<std::string, Pass, std::less<>>& passes() const { return passes_; }
  // In the order of loading.
  const std::deque<Handler>& handlers() const { return handlers_; }
  const OpCatalog& ops() const { return ops_; }
  const std::vector<Clash>& clashes() const { return clashes_; }

  const Pass* FindPass(std::string_view name) const;
  const Handler* FindHandler(int32_t kind, std::string_view name) const;

 private:
  std::deque<Plugin> plugins_;
  std::map<std::string, Pass, std::less<>> passes_;
  std::deque<Handler> handlers_;
  OpCatalog ops_;
  std::vector<Clash> clashes_;
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_REGISTRY_REGISTRY_H_
