#include "host/graph/side_files.h"
#include "host/loader/session.h"

namespace grapnel::host {
namespace {

// For each run of a pass.
constexpr size_t kMaxRemarks = 200;
// Of each severity, so that no number of notes hides an error.
constexpr size_t kMaxFindings = 1000;

PassCall* PassOf(grapnel_session* s) {
  if (s->pass == nullptr) s->Fail("used a function that is for passes");
  return s->pass;
}

const Option* OptionAt(grapnel_session* s, size_t index, bool is_list) {
  if (PassOf(s) != nullptr && index < s->pass->options.size() &&
      s->pass->pass->options[index].is_list == is_list) {
    return &s->pass->pass->options[index];
  }
  s->Fail("read option ", index, is_list ? " as a list" : "", ", which it does not have");
  return nullptr;
}

grapnel_option_value ItemToC(const Option& option, const OptionItem& item) {
  if (const auto* real = std::get_if<double>(&item)) return {.real = *real};
  if (const auto* flag = std::get_if<bool>(&item)) return {.integer = *flag};
  if (const auto* integer = std::get_if<int64_t>(&item)) return {.integer = *integer};
  const auto& text = std::get<std::string>(item);
  return {.integer = std::ranges::find(option.choices, text) - option.choices.begin(),
          .text = ToC(text)};
}

grapnel_option_value GetOption(grapnel_session* s, size_t index) {
  const Option* option = OptionAt(s, index, /*is_list=*/false);
  return option != nullptr ? ItemToC(*option, s->pass->options[index][0]) : grapnel_option_value{};
}

size_t OptionItems(grapnel_session* s, size_t index, grapnel_option_value* out, size_t capacity) {
  const Option* option = OptionAt(s, index, /*is_list=*/true);
  if (option == nullptr) return 0;
  return Deliver(s->pass->options[index], out, capacity,
                 [&](const OptionItem& item) { return ItemToC(*option, item); });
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

Remark RemarkOn(NodeRef node, std::string_view text) {
  return {std::string(node ? node.graph->data().name.view() : ""),
          std::string(node ? node->name : ""), std::string(text)};
}

void AddRemark(grapnel_session* s, grapnel_node handle, grapnel_string text) {
  const NodeRef node = handle != 0 ? s->ReadNode(handle) : NodeRef();
  if (PassOf(s) == nullptr) return;
  const std::string_view name = node ? node->name : "";
  std::vector<Remark>& remarks = s->pass->notes.remarks;
  if (node && remarks.size() >= kMaxRemarks && std::ranges::count(s->pass->explained, name) == 0)
    return;
  remarks.push_back(RemarkOn(node, s->Text(text)));
}

void Report(grapnel_session* s, int32_t severity, grapnel_string rule, grapnel_node handle,
            grapnel_string text) {
  const NodeRef node = handle != 0 ? s->ReadNode(handle) : NodeRef();
  if (PassOf(s) == nullptr) return;
  if (severity < GRAPNEL_SEVERITY_NOTE || severity > GRAPNEL_SEVERITY_ERROR)
    return s->Fail("reported a finding of the unknown severity ", severity);
  const size_t count = ++s->pass->reported[severity];
  if (count > kMaxFindings + 1) return;
  s->pass->notes.findings.push_back(
      {severity, s->pass->pass->name, std::string(s->Text(rule)),
       count <= kMaxFindings
           ? RemarkOn(node, s->Text(text))
           : RemarkOn({}, Concat("more than ", kMaxFindings, " findings; the rest are dropped"))});
}

void AddSideFile(grapnel_session* s, grapnel_string name, grapnel_string content) {
  if (PassOf(s) != nullptr)
    s->status.Update(SetSideFile(s->model, s->Text(name), s->Text(content)));
}

void Warn(grapnel_session* s, grapnel_string text) {
  if (PassOf(s) != nullptr) s->pass->notes.warnings.emplace_back(s->Text(text));
}

void Fail(grapnel_session* s, grapnel_string reason) { s->Fail(s->Text(reason)); }
void Refuse(grapnel_session* s, grapnel_string reason) { s->Refuse(s->Text(reason)); }

}  // namespace

const grapnel_run_api kRunApi = {sizeof(grapnel_run_api),
                                 GetOption,
                                 MemoryLimit,
                                 Count,
                                 AddRemark,
                                 Warn,
                                 Fail,
                                 OptionItems,
                                 Report,
                                 AddSideFile,
                                 Refuse};

}  // namespace grapnel::host
