// The forms to avoid.
#ifndef GRAPNEL_SDK_FORMS_TABLE_H_
#define GRAPNEL_SDK_FORMS_TABLE_H_

#include "grapnel/node.hpp"

namespace grapnel::forms {

// The graph need not hold it yet.
struct Edge {
  Node source;
  Node reader;
  size_t slot;
};

// Has one of the two tests.
struct Form {
  std::string_view reason;
  // For a node that no rewrite may add.
  bool (*is_node)(Node) = nullptr;
  // For neighbours that no rewrite may bring together, unless it replaces such neighbours.
  bool (*is_edge)(Edge) = nullptr;
};

extern const std::span<const Form> kForms;

}  // namespace grapnel::forms

#endif  // GRAPNEL_SDK_FORMS_TABLE_H_
