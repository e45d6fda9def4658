// Finding the signature of an op by its name.
#ifndef GRAPNEL_HOST_OPS_OP_CATALOG_H_
#define GRAPNEL_HOST_OPS_OP_CATALOG_H_

#include "absl/container/flat_hash_map.h"
#include "host/ops/op_signature.h"

namespace grapnel::host {

// The lines of tensorflow_ops.txt.
std::string_view TensorFlowOpTable();

// TensorFlow's own ops, and others that were added. Copies share their signatures.
class OpCatalog {
 public:
  // Null for an unknown op. A line of the table is parsed when it is first asked for.
  const OpSignature* Find(Symbol op) const;
  // False if the op is known already, and then the first signature stays.
  bool Add(OpSignature signature);

 private:
  mutable absl::flat_hash_map<Symbol, std::shared_ptr<const OpSignature>> signatures_;
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_OPS_OP_CATALOG_H_
