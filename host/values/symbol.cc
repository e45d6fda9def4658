#include "host/values/symbol.h"

#include <deque>
#include <string>

#include "absl/container/node_hash_set.h"

namespace grapnel::host {

Symbol::Symbol(std::string_view text) {
  struct Table {
    absl::node_hash_set<std::string_view> views;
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
