// Hash tables that are filled once, from tensors.

#include <algorithm>

#include "host/interpreter/builtins.h"
#include "host/interpreter/numbers.h"

namespace grapnel::host {
namespace {

struct HashTable : Object {
  // Null until it is filled.
  TensorPtr keys;
  TensorPtr values;
  // From the bytes of a key, which lie in `keys`.
  absl::flat_hash_map<std::string_view, int64_t> positions;
};

absl::Status RunTable(OpRun& op) {
  std::shared_ptr<Object>& table = op.SharedObject();
  if (!table) table = std::make_shared<HashTable>();
  op.outputs[0].object = table;
  return absl::OkStatus();
}

absl::Status RunFill(OpRun& op) {
  RETURN_IF_ERROR(op.CheckMayWrite());
  ASSIGN_OR_RETURN(HashTable* const table, op.object<HashTable>(0));
  ASSIGN_OR_RETURN(TensorPtr keys, op.tensor(1));
  ASSIGN_OR_RETURN(TensorPtr values, op.tensor(2));
  if (keys->elements != values->elements) return Error("it has not one value for each key");
  if (keys->elements > kMaxContainerSize)
    return PastLimit("the table has more than ", kMaxContainerSize, " keys");
  // TensorFlow lets a table be filled again with as many keys, and keeps what it had.
  if (table->keys) {
    return table->keys->elements == keys->elements ? absl::OkStatus()
                                                   : Error("the table is filled already");
  }
  RETURN_IF_ERROR(op.interpreter.Charge(keys->elements + TextBytes(*keys) + TextBytes(*values)));
  decltype(table->positions) positions;
  for (int64_t i = 0; i < keys->elements; ++i) {
    const int64_t first = positions.try_emplace(keys->element(i), i).first->second;
    if (values->element(first) != values->element(i)) return Error("a key has two values");
  }
  table->keys = std::move(keys);
  table->values = std::move(values);
  table->positions = std::move(positions);
  return absl::OkStatus();
}

absl::Status RunFind(OpRun& op) {
  ASSIGN_OR_RETURN(const HashTable* const table, op.object<HashTable>(0));
  ASSIGN_OR_RETURN(const TensorPtr keys, op.tensor(1));
  ASSIGN_OR_RETURN(const TensorPtr fallback, op.tensor(2));
  if (!table->keys) return Error("the table is not filled yet");
  if (keys->dtype != table->keys->dtype || fallback->dtype != table->values->dtype)
    return Error("the table is of other types");
  if (fallback->elements != 1) return Unsupported("its default is no scalar");
  if (keys->elements > kMaxContainerSize)
    return PastLimit("it looks up more than ", kMaxContainerSize, " keys");
  RETURN_IF_ERROR(op.interpreter.Charge(keys->elements + TextBytes(*keys)));
  std::vector<std::string_view> values(keys->elements);
  int64_t bytes = 0;
  for (int64_t i = 0; i < keys->elements; ++i) {
    const auto found = table->positions.find(keys->element(i));
    values[i] = found != table->positions.end() ? table->values->element(found->second)
                                                : fallback->element(0);
    bytes += std::ssize(values[i]);
  }
  if (bytes > op.interpreter.limits.tensor_bytes) return op.Give(0, nullptr);
  if (fallback->dtype == GRAPNEL_DT_STRING)
    return op.Give(0, Tensor::FromStrings(keys->shape(), {values.begin(), values.end()}));
  std::string numbers;
  for (const std::string_view value : values) numbers += value;
  return op.Give(0, Tensor::FromBytes(fallback->dtype, keys->shape(), numbers));
}

absl::Status RunTableSize(OpRun& op) {
  ASSIGN_OR_RETURN(const HashTable* const table, op.object<HashTable>(0));
  return op.Give(0, ScalarOf(GRAPNEL_DT_INT64, std::ssize(table->positions)));
}

constexpr BuiltinOp kTableOps[] = {
    {"HashTable", RunTable},           {"HashTableV2", RunTable},
    {"InitializeTable", RunFill},      {"InitializeTableV2", RunFill},
    {"LookupTableImport", RunFill},    {"LookupTableImportV2", RunFill},
    {"LookupTableFind", RunFind},      {"LookupTableFindV2", RunFind},
    {"LookupTableSize", RunTableSize}, {"LookupTableSizeV2", RunTableSize},
};

}  // namespace

bool FillsTable(const Node& node) {
  constexpr std::string_view kOps[] = {
      "InitializeTable",           "InitializeTableV2",           "LookupTableImport",
      "LookupTableImportV2",       "InitializeTableFromTextFile", "InitializeTableFromTextFileV2",
      "InitializeTableFromDataset"};
  return node.alive && std::ranges::count(kOps, node.op.view()) > 0;
}

std::span<const BuiltinOp> TableOps() { return kTableOps; }

}  // namespace grapnel::host
