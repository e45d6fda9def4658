#include "host/ops/op_signature.h"

#include <algorithm>

#include "host/values/literal.h"
#include "host/values/suggestions.h"

namespace grapnel::host {
namespace {

constexpr int64_t kMaxTensorsInArg = 1 << 20;

constexpr std::pair<std::string_view, uint32_t> kTraitWords[] = {
    {"stateful", 0},
    {"commutative", 0},
    {"reads", GRAPNEL_TRAIT_READS},
    {"writes", GRAPNEL_TRAIT_WRITES},
    {"draws", GRAPNEL_TRAIT_DRAWS},
    {"checks", GRAPNEL_TRAIT_CHECKS},
    {"overwrites", GRAPNEL_TRAIT_OVERWRITES},
    {"fresh", GRAPNEL_TRAIT_FRESH},
    {"view", GRAPNEL_TRAIT_VIEW},
    {"elementwise", GRAPNEL_TRAIT_ELEMENTWISE},
    {"variable", GRAPNEL_TRAIT_VARIABLE},
    {"dataset", GRAPNEL_TRAIT_DATASET},
    {"calls", GRAPNEL_TRAIT_CALLS}};

int64_t ParseInt(Scanner& in) {
  const AttrPtr value = ParseLiteral(in);
  if (value && value->kind == GRAPNEL_ATTR_INT && value->is_list == 0) return value->number();
  in.Fail("expected a whole number");
  return 0;
}

// Leaves the word for the type in `type_attr`; ResolveType sorts it out once the attributes are in.
std::vector<ArgSignature> ParseArgs(Scanner& in) {
  std::vector<ArgSignature> args;
  in.Expect("(");
  in.List(")", [&] {
    ArgSignature& arg = args.emplace_back();
    arg.name = in.Word();
    in.Expect(":");
    arg.is_ref = in.Accept("&");
    arg.type_attr = Symbol(in.Word());
    if (in.Accept("*")) arg.count_attr = std::exchange(arg.type_attr, Symbol(in.Word()));
    if (!in.Accept("rank")) return;
    in.Expect("<=");
    arg.max_rank = static_cast<int32_t>(std::clamp<int64_t>(ParseInt(in), 0, kMaxRank));
  });
  return args;
}

AttrSignature ParseAttr(Scanner& in) {
  AttrSignature attr;
  attr.name = Symbol(in.Word());
  in.Expect(":");
  std::string type(in.Word());
  if (in.Accept("(")) {
    type += Concat("(", in.Word(), ")");
    in.Expect(")");
  }
  if (!attr.SetType(type)) in.Fail(Concat(Quoted(type), " is no type of attribute"));
  if (in.Accept("in")) {
    attr.allowed = ParseLiteral(in);
    const bool has_choices = attr.kind == GRAPNEL_ATTR_TYPE || attr.kind == GRAPNEL_ATTR_STRING;
    if (attr.allowed &&
        !(has_choices && attr.allowed->kind == attr.kind && attr.allowed->is_list != 0)) {
      in.Fail(Concat("the choices of ", attr.name, " must be a list of its types or strings"));
    }
  }
  if (in.Accept(">=")) attr.minimum = ParseInt(in);
  if (in.Accept("=")) attr.default_value = ParseLiteral(in, attr.kind == GRAPNEL_ATTR_FLOAT);
  if (attr.default_value && !attr.Accepts(*attr.default_value)) {
    in.Fail(Concat("the default of ", attr.name, " is no ", type));
  }
  return attr;
}

void ParseTrait(Scanner& in, OpSignature& op) {
  const std::string_view word = in.Word();
  const auto* found =
      std::ranges::find(kTraitWords, word, &std::pair<std::string_view, uint32_t>::first);
  if (found == std::end(kTraitWords)) {
    std::vector<std::string_view> words;
    for (const auto& entry : kTraitWords) words.push_back(entry.first);
    return in.Fail(Concat(Quoted(word), " is no trait", DidYouMean(word, words)));
  }
  op.is_stateful |= word == "stateful";
  op.is_commutative |= word == "commutative";
  op.stated_traits |= found->second;
  if (word != "view" && word != "overwrites") return;
  in.Expect("(");
  const std::string_view name = in.Word();
  const auto input = std::ranges::find(op.inputs, name, &ArgSignature::name);
  if (input == op.inputs.end()) return in.Fail(Concat(op.name, " has no input ", Quoted(name)));
  (word == "view" ? input->is_viewed : input->is_overwritten) = true;
  in.Expect(")");
}

absl::Status ResolveType(const OpSignature& op, ArgSignature& arg) {
  const AttrSignature* count = op.FindAttr(arg.count_attr);
  if (!arg.count_attr.empty() && (count == nullptr || count->kind != GRAPNEL_ATTR_INT)) {
    return Error(Quoted(arg.count_attr), " is no int attribute");
  }
  if (const AttrSignature* attr = op.FindAttr(arg.type_attr);
      attr != nullptr && attr->kind == GRAPNEL_ATTR_TYPE) {
    if (attr->is_list) std::swap(arg.type_attr, arg.type_list_attr);
  } else if (const std::optional<DType> type = DTypeNamed(arg.type_attr)) {
    arg.type = *type;
    arg.type_attr = {};
  } else {
    return Error(Quoted(arg.type_attr), " is neither a type nor a type attribute");
  }
  return absl::OkStatus();
}

}  // namespace

bool AttrSignature::SetType(std::string_view type) {
  static constexpr std::string_view kKinds[] = {"int",    "bool", "type",  "float",
                                                "string", "func", "shape", "tensor"};
  is_list = type.starts_with("list(") && type.ends_with(")");
  if (is_list) type = type.substr(5, type.size() - 6);
  const auto* found = std::ranges::find(kKinds, type);
  if (found == std::end(kKinds)) return false;
  kind = GRAPNEL_ATTR_INT + static_cast<int32_t>(found - kKinds);
  return true;
}

bool AttrSignature::Accepts(const AttrValue& value) const {
  // An empty list has no kind, and old files leave out even that it is a list.
  if (value.kind == GRAPNEL_ATTR_OTHER) return is_list || kind == GRAPNEL_ATTR_TENSOR;
  return value.kind == kind && (value.is_list != 0) == is_list;
}

bool AttrSignature::Allows(const AttrValue& value) const {
  if (minimum && (is_list ? static_cast<int64_t>(value.count) : value.number()) < *minimum)
    return false;
  if (!allowed) return true;
  const auto is_allowed_type = [&](int64_t type) {
    return std::ranges::count(allowed->Items<int64_t>(kind), WithoutRef(static_cast<DType>(type))) >
           0;
  };
  const auto is_allowed_string = [&](grapnel_string text) {
    return std::ranges::count(allowed->Items<grapnel_string>(kind), FromC(text), FromC) > 0;
  };
  return std::ranges::all_of(value.Items<int64_t>(GRAPNEL_ATTR_TYPE), is_allowed_type) &&
         std::ranges::all_of(value.Items<grapnel_string>(GRAPNEL_ATTR_STRING), is_allowed_string);
}

const AttrSignature* OpSignature::FindAttr(std::string_view attr) const {
  const auto found = std::ranges::find_if(attrs, [&](const auto& a) { return a.name == attr; });
  return found == attrs.end() ? nullptr : &*found;
}

const AttrValue* OpSignature::AttrOrDefault(const Attrs& given, std::string_view attr) const {
  if (const AttrValue* value = given.Find(attr)) return value;
  const AttrSignature* declared = FindAttr(attr);
  return declared != nullptr ? declared->default_value.get() : nullptr;
}

std::optional<size_t> OpSignature::CountOf(const ArgSignature& arg, const Attrs& given) const {
  const bool is_list = !arg.type_list_attr.empty();
  if (!is_list && arg.count_attr.empty()) return 1;
  const AttrValue* value = AttrOrDefault(given, is_list ? arg.type_list_attr : arg.count_attr);
  if (value == nullptr) return std::nullopt;
  const int64_t count =
      is_list ? std::ssize(value->Items<int64_t>(GRAPNEL_ATTR_TYPE)) : value->number();
  if (count < 0 || count > kMaxTensorsInArg) return std::nullopt;
  return count;
}

absl::StatusOr<OpSignature> ParseOpSignature(std::string_view text) {
  Scanner in(text);
  OpSignature op;
  op.name = Symbol(in.Word(true));
  op.inputs = ParseArgs(in);
  in.Expect("->");
  op.outputs = ParseArgs(in);
  if (in.Accept("{")) in.List("}", [&] { op.attrs.push_back(ParseAttr(in)); });
  while (!in.AtEnd()) ParseTrait(in, op);
  if ((op.stated_traits & GRAPNEL_TRAIT_FRESH) != 0 &&
      (op.stated_traits & GRAPNEL_TRAIT_VIEW) != 0) {
    in.Fail("a view is not fresh");
  }
  // TensorFlow calls an op that reaches its state through references stateless.
  op.is_stateful |= (op.stated_traits & (kEffectTraits | GRAPNEL_TRAIT_VARIABLE)) != 0 &&
                    std::ranges::none_of(op.inputs, &ArgSignature::is_ref);
  RETURN_IF_ERROR(in.status());
  for (ArgSignature& arg : op.inputs) RETURN_IF_ERROR(ResolveType(op, arg));
  for (ArgSignature& arg : op.outputs) RETURN_IF_ERROR(ResolveType(op, arg));
  return op;
}

}  // namespace grapnel::host
