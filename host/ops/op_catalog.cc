#include "host/ops/op_catalog.h"

namespace grapnel::host {
namespace {

constexpr char kTable[] =
#include "tensorflow_ops.inc"
    ;

// What a tensor that may be fed passes through. `always` says that the user always feeds it.
constexpr std::string_view kFeed =
    "_Feed(input: T) -> (output: T) {T: type, always: bool = false, shape: shape = <*>} "
    "view(input)";

// A binary search over the sorted text itself, so that start-up builds no index.
std::string_view FindLine(std::string_view op) {
  for (std::string_view lines = TensorFlowOpTable(); !lines.empty();) {
    const size_t before = lines.substr(0, lines.size() / 2).rfind('\n');
    const size_t start = before == std::string_view::npos ? 0 : before + 1;
    const size_t end = lines.find('\n', start);
    const std::string_view line = lines.substr(start, end - start);
    const std::string_view name = line.substr(0, line.find('('));
    if (name == op) return line;
    lines = op < name ? lines.substr(0, start) : lines.substr(end + 1);
  }
  return op == "_Feed" ? kFeed : "";
}

}  // namespace

std::string_view TensorFlowOpTable() { return {kTable, sizeof(kTable) - 1}; }

const OpSignature* OpCatalog::Find(Symbol op) const {
  const auto [entry, is_new] = signatures_.try_emplace(op);
  if (const std::string_view line = is_new ? FindLine(op) : ""; !line.empty()) {
    entry->second = std::make_shared<const OpSignature>(ParseOpSignature(line).value());
  }
  return entry->second.get();
}

bool OpCatalog::Add(OpSignature signature) {
  const Symbol name = signature.name;
  if (Find(name) != nullptr) return false;
  signatures_[name] = std::make_shared<const OpSignature>(std::move(signature));
  return true;
}

}  // namespace grapnel::host
