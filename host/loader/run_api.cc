#include "host/loader/session.h"

namespace grapnel::host {
namespace {

// For each run of a pass.
constexpr size_t kMaxRemarks = 200;

PassCall* PassOf(grapnel_session* s) {
  if (s->pass == nullptr) s->Fail("used a function that is for passes");
  return s->pass;
}

grapnel_option_value GetOption(grapnel_session* s, size_t index) {
  if (PassOf(s) == nullptr || index >= s->pass->options.size()) {
    s->Fail("read option ", index, ", which it does not have");
    return {};
  }
  const OptionValue& value = s->pass->options[index];
  if (const auto* text = std::get_if<std::string>(&value)) return {.text = ToC(*text)};
  if (const auto* real = std::get_if<double>(&value)) return {.real = *real};
  if (const auto* flag = std::get_if<bool>(&value)) return {.integer = *flag};
  return {.integer = std::get<int64_t>(value)};
}

int64_t MemoryLimit(grapnel_session* s) { return PassOf(s) != nullptr ? s->pass->memory_limit : 0; }

void Count(grapnel_session* s, grapnel_string counter, int64_t amount) {
  if (PassOf(s) == nullptr || amount == 0) return;
  auto& counters = s->pass->notes.counters;
  auto found = counters.find(s->Text(counter));
  if (found == counters.end()) found = counters.emplace(s->Text(counter), 0).first;
  if (__builtin_add_overflow(found->second, amount, &found->second))
    s->Fail("overflowed a counter");
}

void AddRemark(grapnel_session* s, grapnel_node handle, grapnel_string text) {
  const NodeRef node = handle != 0 ? s->ReadNode(handle) : NodeRef();
  if (PassOf(s) == nullptr) return;
  const std::string_view name = node ? node->name : "";
  std::vector<Remark>& remarks = s->pass->notes.remarks;
  if (node && remarks.size() >= kMaxRemarks && std::ranges::count(s->pass->explained, name) == 0)
    return;
  remarks.push_back({std::string(node ? node.graph->data().name.view() : ""), std::string(name),
                     std::string(s->Text(text))});
}

void Warn(grapnel_session* s, grapnel_string text) {
  if (PassOf(s) != nullptr) s->pass->notes.warnings.emplace_back(s->Text(text));
}

void Fail(grapnel_session* s, grapnel_string reason) { s->Fail(s->Text(reason)); }

}  // namespace

const grapnel_run_api kRunApi = {
    sizeof(grapnel_run_api), GetOption, MemoryLimit, Count, AddRemark, Warn, Fail};

}  // namespace grapnel::host
