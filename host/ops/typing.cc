#include "host/ops/typing.h"

#include <algorithm>

namespace grapnel::host {
namespace {

Role RoleOf(std::string_view op) {
  using enum Role;
  static constexpr std::pair<std::string_view, Role> kRoles[] = {
      {"Const", kConst},
      {"NoOp", kNoOp},
      {"Identity", kIdentity},
      {"Placeholder", kPlaceholder},
      {"PlaceholderV2", kPlaceholder},
      {"PlaceholderWithDefault", kPlaceholder},
      {"_Arg", kArg},
      {"_DeviceArg", kArg},
      {"_Retval", kRetval},
      {"_DeviceRetval", kRetval},
      {"_Feed", kFeed},
      {"Switch", kSwitch},
      {"RefSwitch", kSwitch},
      {"_SwitchN", kSwitch},
      {"Merge", kMerge},
      {"RefMerge", kMerge},
      {"_XlaMerge", kMerge},
      {"Enter", kEnter},
      {"RefEnter", kEnter},
      {"Exit", kExit},
      {"RefExit", kExit},
      {"NextIteration", kNextIteration},
      {"RefNextIteration", kNextIteration},
      {"LoopCond", kLoopCond},
      {"ControlTrigger", kControlTrigger},
  };
  const auto* found = std::ranges::find(kRoles, op, &std::pair<std::string_view, Role>::first);
  return found == std::end(kRoles) ? kPlain : found->second;
}

// More than its traits tell: a call that is marked stateful, or a reference that is only handed on.
bool HasEffects(const Typing& typing) {
  if (typing.role == Role::kArg || typing.role == Role::kRetval) return false;
  return typing.signature->is_stateful || (typing.traits & kUnknownOpTraits) != 0;
}

Symbol SizingAttr(const ArgSignature& arg) {
  return arg.type_list_attr.empty() ? arg.count_attr : arg.type_list_attr;
}

bool AppendTypes(const OpSignature& op, const std::vector<ArgSignature>& args, const Attrs& attrs,
                 DTypes& types) {
  for (const ArgSignature& arg : args) {
    const std::optional<size_t> count = SizingAttr(arg).empty() ? 1 : op.CountOf(arg, attrs);
    if (!count) return false;
    const auto finish = [&](int64_t type) {
      if (type < 0 || type >= 2 * GRAPNEL_DT_REF) return DType{GRAPNEL_DT_INVALID};
      return static_cast<DType>(arg.is_ref ? type % GRAPNEL_DT_REF + GRAPNEL_DT_REF : type);
    };
    if (!arg.type_list_attr.empty()) {
      const AttrValue& list = *op.AttrOrDefault(attrs, arg.type_list_attr);
      for (const int64_t type : list.Items<int64_t>(GRAPNEL_ATTR_TYPE))
        types.push_back(finish(type));
      continue;
    }
    const AttrValue* attr =
        arg.type_attr.empty() ? nullptr : op.AttrOrDefault(attrs, arg.type_attr);
    types.insert(types.end(), *count, finish(attr != nullptr ? attr->number() : arg.type));
  }
  return true;
}

const AttrSignature* FindUnfitAttr(const OpSignature& signature, const Attrs& attrs) {
  for (const AttrSignature& declared : signature.attrs) {
    const AttrValue* value = attrs.Find(declared.name);
    if (value != nullptr ? !declared.Accepts(*value) : !declared.default_value) return &declared;
  }
  return nullptr;
}

// How many of `total` inputs each argument takes. Empty if that cannot be told.
absl::InlinedVector<size_t, 6> SplitInputs(const OpSignature& op, size_t total,
                                           const Attrs& given) {
  // With one attribute to size the lists, the inputs decide. With more, the given ones hold.
  Symbol open;
  for (const ArgSignature& arg : op.inputs) {
    const Symbol attr = SizingAttr(arg);
    if (!attr.empty() && (open.empty() || !op.CountOf(arg, given))) open = attr;
  }
  absl::InlinedVector<size_t, 6> counts;
  size_t fixed = 0;
  size_t sharers = 0;
  for (const ArgSignature& arg : op.inputs) {
    const bool is_open = !open.empty() && SizingAttr(arg) == open;
    const std::optional<size_t> count = is_open ? 0 : op.CountOf(arg, given);
    if (!count) return {};
    counts.push_back(*count);
    fixed += *count;
    sharers += is_open;
  }
  if (fixed > total || (sharers == 0 ? total - fixed : (total - fixed) % sharers) != 0) return {};
  for (size_t i = 0; sharers > 0 && i < counts.size(); ++i) {
    if (SizingAttr(op.inputs[i]) == open) counts[i] = (total - fixed) / sharers;
  }
  return counts;
}

}  // namespace

uint32_t TraitsOf(const OpSignature& signature, bool has_references) {
  const Role role = RoleOf(signature.name);
  if (role == Role::kArg || role == Role::kRetval) return 0;
  uint32_t traits = signature.stated_traits;
  has_references = has_references || std::ranges::any_of(signature.inputs, &ArgSignature::is_ref) ||
                   std::ranges::any_of(signature.outputs, &ArgSignature::is_ref);
  if (has_references) traits |= GRAPNEL_TRAIT_REFERENCE;
  const bool says_how =
      (traits & (kEffectTraits | GRAPNEL_TRAIT_VARIABLE | GRAPNEL_TRAIT_CALLS)) != 0;
  // An op that gives nothing, such as Abort, is there for what it does.
  const bool may_touch_state = signature.is_stateful ||
                               (has_references && (traits & GRAPNEL_TRAIT_VIEW) == 0) ||
                               (signature.outputs.empty() && role == Role::kPlain);
  return may_touch_state && !says_how ? traits | kEffectTraits : traits;
}

const Typing* TypingPool::Resolve(const OpSignature* signature, const Attrs& attrs) {
  Typing typing{signature};
  if (signature == nullptr || FindUnfitAttr(*signature, attrs) != nullptr ||
      !AppendTypes(*signature, signature->inputs, attrs, typing.inputs) ||
      !AppendTypes(*signature, signature->outputs, attrs, typing.outputs)) {
    typing = {};
  }
  if (const auto found = typings_.find(typing); found != typings_.end()) return &*found;
  if (typing.signature != nullptr) {
    typing.role = RoleOf(signature->name);
    typing.traits = TraitsOf(*signature, std::ranges::any_of(typing.inputs, IsRef) ||
                                             std::ranges::any_of(typing.outputs, IsRef));
    typing.has_effects = HasEffects(typing);
  }
  return &*typings_.insert(std::move(typing)).first;
}

absl::Status CheckAttrs(const OpSignature& signature, const Attrs& attrs) {
  if (const AttrSignature* unfit = FindUnfitAttr(signature, attrs)) {
    const bool missing = attrs.Find(unfit->name) == nullptr;
    return Error("the attribute ", Quoted(unfit->name), " of ", signature.name,
                 missing ? " is missing" : " is of the wrong kind");
  }
  DTypes types;
  if (AppendTypes(signature, signature.inputs, attrs, types) &&
      AppendTypes(signature, signature.outputs, attrs, types)) {
    return absl::OkStatus();
  }
  return Error("a count of inputs or outputs of ", signature.name, " is out of range");
}

const AttrSignature* FindDisallowedAttr(const OpSignature& signature, const Attrs& attrs) {
  for (const AttrSignature& declared : signature.attrs) {
    const AttrValue* value =
        declared.allowed || declared.minimum ? attrs.Find(declared.name) : nullptr;
    if (value != nullptr && !declared.Allows(*value)) return &declared;
  }
  return nullptr;
}

Attrs InferAttrs(const OpSignature& signature, std::span<const DType> inputs, const Attrs& given) {
  Attrs inferred;
  const auto counts = SplitInputs(signature, inputs.size(), given);
  for (size_t i = 0; i < counts.size(); ++i) {
    const ArgSignature& arg = signature.inputs[i];
    const std::span<const DType> types = inputs.first(counts[i]);
    inputs = inputs.subspan(counts[i]);
    const auto known = std::ranges::find_if(types, [](DType t) { return t != GRAPNEL_DT_INVALID; });
    if (!arg.count_attr.empty()) inferred.Set(arg.count_attr, AttrValue::Int(std::ssize(types)));
    if (!arg.type_attr.empty() && known != types.end() && inferred.Find(arg.type_attr) == nullptr) {
      inferred.Set(arg.type_attr, AttrValue::Type(WithoutRef(*known)));
    }
    if (!arg.type_list_attr.empty() && std::ranges::count(types, GRAPNEL_DT_INVALID) == 0) {
      std::vector<int64_t> list(types.size());
      std::ranges::transform(types, list.begin(), WithoutRef);
      inferred.Set(arg.type_list_attr,
                   AttrValue::FromItems(GRAPNEL_ATTR_TYPE, true, list.data(), list.size()));
    }
  }
  return inferred;
}

void CompleteAttrs(const OpSignature& signature, std::span<const DType> inputs, Attrs& attrs,
                   bool overwrite) {
  for (const auto& [name, value] : InferAttrs(signature, inputs, attrs)) {
    if (attrs.Find(name) != nullptr) {
      if (overwrite) attrs.Set(name, value);
      continue;
    }
    const AttrValue* fallback = signature.AttrOrDefault(attrs, name);
    if (name == "T" || fallback == nullptr || FromC(fallback->encoded) != FromC(value->encoded)) {
      attrs.Set(name, value);
    }
  }
}

}  // namespace grapnel::host
