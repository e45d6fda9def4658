#include "host/registry/registry.h"

#include <algorithm>

#include <cmath>
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "host/values/sized.h"

namespace grapnel::host {
namespace {

template <typename Item>
std::span<Item> ListOf(Item* items, size_t count) {
  return {items, items != nullptr ? count : 0};
}

std::string Text(const char* text) { return text != nullptr ? text : ""; }

absl::Status CheckName(std::string_view name) {
  const auto allowed = [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '.' || c == '-';
  };
  if (!name.empty() && std::ranges::all_of(name, allowed)) return absl::OkStatus();
  return Error("the name ", Quoted(name), " must be made of letters, digits and _.-");
}

absl::StatusOr<OptionItem> ReadDefault(const Option& option, const grapnel_option_value& given) {
  if (option.type == GRAPNEL_OPTION_BOOL) return given.integer != 0;
  if (option.type == GRAPNEL_OPTION_INT) return given.integer;
  if (option.type == GRAPNEL_OPTION_FLOAT) return given.real;
  if (option.type != GRAPNEL_OPTION_ENUM) return std::string(FromC(given.text));
  if (given.integer >= 0 && given.integer < std::ssize(option.choices))
    return option.choices[given.integer];
  return Error("the default of the option ", Quoted(option.name), " is none of its choices");
}

absl::StatusOr<Option> ReadOption(const grapnel_option* descriptor) {
  const auto raw = ReadSized(descriptor, {.minimum = -HUGE_VAL, .maximum = HUGE_VAL});
  const int32_t type = raw ? raw->type & ~GRAPNEL_OPTION_LIST : 0;
  if (!raw || type < GRAPNEL_OPTION_BOOL || type > GRAPNEL_OPTION_PATH)
    return Error("an option's descriptor is malformed");
  Option option = {.name = Text(raw->name),
                   .summary = Text(raw->summary),
                   .type = type,
                   .is_list = type != raw->type,
                   .minimum = raw->minimum,
                   .maximum = raw->maximum};
  RETURN_IF_ERROR(CheckName(option.name));
  if (type == GRAPNEL_OPTION_ENUM)
    option.choices = absl::StrSplit(Text(raw->choices), ' ', absl::SkipEmpty());
  for (const grapnel_option_value& given : option.is_list
                                               ? ListOf(raw->default_items, raw->default_item_count)
                                               : ListOf(&raw->default_value, 1)) {
    ASSIGN_OR_RETURN(option.default_value.emplace_back(), ReadDefault(option, given));
  }
  return option;
}

absl::StatusOr<Pass> ReadPass(const grapnel_pass* descriptor) {
  const auto raw = ReadSized(descriptor);
  if (!raw || raw->run == nullptr ||
      (raw->scope != GRAPNEL_SCOPE_GRAPH && raw->scope != GRAPNEL_SCOPE_MODEL)) {
    return Error("a pass's descriptor is malformed");
  }
  Pass pass = {nullptr,
               Text(raw->name),
               Text(raw->summary),
               Text(raw->gives_up),
               raw->scope == GRAPNEL_SCOPE_MODEL,
               {},
               raw->run,
               raw->state};
  const bool has_words_alone = raw->gives_up_parts == 0 && !pass.gives_up.empty();
  pass.gives_up_parts = has_words_alone ? uint32_t{GRAPNEL_GIVES_UP_ALL} : raw->gives_up_parts;
  RETURN_IF_ERROR(CheckName(pass.name));
  for (const grapnel_option* item : ListOf(raw->options, raw->option_count)) {
    ASSIGN_OR_RETURN(Option option, At(pass.name, ReadOption(item)));
    pass.options.push_back(std::move(option));
  }
  return pass;
}

absl::StatusOr<Handler> ReadHandler(const grapnel_handler* descriptor) {
  const auto raw = ReadSized(descriptor);
  if (!raw || raw->run == nullptr || raw->kind < GRAPNEL_SHAPE_FUNCTION ||
      raw->kind > GRAPNEL_COST_HANDLER) {
    return Error("a handler's descriptor is malformed");
  }
  Handler handler = {nullptr, Text(raw->name), Text(raw->summary), raw->kind,
                     {},      raw->run,        raw->state};
  RETURN_IF_ERROR(CheckName(handler.name));
  for (const char* op : ListOf(raw->ops, raw->op_count))
    handler.ops.emplace_back(op != nullptr ? op : "");
  return handler;
}

}  // namespace

std::string_view HandlerKindName(int32_t kind) {
  return kind == GRAPNEL_SHAPE_FUNCTION ? "shape function"
         : kind == GRAPNEL_EVALUATOR    ? "evaluator"
                                        : "cost handler";
}

std::string AbiName(uint32_t abi) { return Concat(abi >> 16, ".", abi & 0xFFFF); }

std::string Clash::Message() const {
  return Concat("the ", what, " ", Quoted(name), " is in both ", first->file, " and ",
                second->file);
}

absl::Status Registry::Add(std::string file, bool is_bundled, const grapnel_plugin* entry) {
  const auto descriptor = ReadSized(entry);
  if (!descriptor) return Error("grapnel_plugin_entry returned no descriptor");
  const uint32_t abi = descriptor->abi_needed;
  if (abi > GRAPNEL_ABI_CURRENT || abi < GRAPNEL_ABI(1, 0)) {
    return Error("it needs plugin ABI ", AbiName(abi), ", and this grapnel has ",
                 AbiName(GRAPNEL_ABI_CURRENT));
  }
  Plugin plugin = {std::move(file), is_bundled, Text(descriptor->name), Text(descriptor->version),
                   abi};

  std::vector<Pass> passes;
  for (const grapnel_pass* raw : ListOf(descriptor->passes, descriptor->pass_count)) {
    ASSIGN_OR_RETURN(Pass pass, ReadPass(raw));
    if (std::ranges::count(passes, pass.name, &Pass::name) > 0)
      return Error("it has two passes named ", Quoted(pass.name));
    passes.push_back(std::move(pass));
  }
  std::vector<Handler> handlers;
  for (const grapnel_handler* raw : ListOf(descriptor->handlers, descriptor->handler_count)) {
    ASSIGN_OR_RETURN(Handler handler, ReadHandler(raw));
    handlers.push_back(std::move(handler));
  }
  std::vector<OpSignature> signatures;
  for (const char* raw : ListOf(descriptor->op_signatures, descriptor->op_signature_count)) {
    const std::string& text = plugin.op_signatures.emplace_back(Text(raw));
    ASSIGN_OR_RETURN(OpSignature signature,
                     At("the op signature " + Quoted(text), ParseOpSignature(text)));
    // Two plugins may both bring a custom op that they share, as long as they agree on it.
    const bool agreed = std::ranges::any_of(plugins_, [&](const Plugin& other) {
      return std::ranges::count(other.op_signatures, text) > 0;
    });
    if (ops_.Find(signature.name) != nullptr && !agreed) {
      return Error("the op ", Quoted(signature.name),
                   " has a signature already, from TensorFlow or another plugin");
    }
    signatures.push_back(std::move(signature));
  }

  const Plugin* added = &plugins_.emplace_back(std::move(plugin));
  for (Pass& pass : passes) {
    pass.plugin = added;
    const auto [kept, is_new] = passes_.try_emplace(pass.name, pass);
    if (!is_new) clashes_.push_back({"pass", pass.name, kept->second.plugin, added});
  }
  for (Handler& handler : handlers) {
    const Handler* twin = FindHandler(handler.kind, handler.name);
    if (twin != nullptr && twin->plugin != added)
      clashes_.push_back({HandlerKindName(handler.kind), handler.name, twin->plugin, added});
    handlers_.emplace_back(std::move(handler)).plugin = added;
  }
  for (OpSignature& signature : signatures) ops_.Add(std::move(signature));
  return absl::OkStatus();
}

const Pass* Registry::FindPass(std::string_view name) const {
  const auto found = passes_.find(name);
  return found == passes_.end() ? nullptr : &found->second;
}

const Handler* Registry::FindHandler(int32_t kind, std::string_view name) const {
  const auto found = std::ranges::find_if(handlers_, [&](const Handler& handler) {
    return handler.kind == kind && handler.name == name;
  });
  return found == handlers_.end() ? nullptr : &*found;
}

}  // namespace grapnel::host
