#include "host/values/symbol.h"

#include <deque>
#include <string>

#include "absl/container/node_hash_set.h"
#include "host/values/status.h"

namespace grapnel::host {

Symbol::Symbol(std::string_view text) {
  struct Hash {
    size_t operator()(std::string_view view) const { return absl::HashOf(ToAbsl(view)); }
  };
  struct Table {
    absl::node_hash_set<std::string_view, Hash> views;
    std::deque<std::string> storage;
  };
  static Table& table = *new Table;
  if (text.empty()) return;
  auto found = table.views.find(text);
  if (found == table.views.end())
    found = table.views.insert(table.storage.emplace_back(text)).first;
  text_ = &*found;
}

}  // namespace grapnel::host
