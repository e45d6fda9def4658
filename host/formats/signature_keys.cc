#include "host/formats/signature_keys.h"

#include <algorithm>

namespace grapnel::host {
namespace {

using Side = std::vector<SignatureTensor> Signature::*;

std::vector<std::string> TensorsOfKey(std::span<const Signature> signatures, Side side,
                                      std::string_view key) {
  std::vector<std::string> names;
  for (const Signature& signature : signatures) {
    for (const SignatureTensor& tensor : signature.*side) {
      if (tensor.key != key) continue;
      for (const std::string& name : tensor.names) {
        if (std::ranges::count(names, name) == 0) names.push_back(name);
      }
    }
  }
  return names;
}

// Each word is NAME or NAME=VALUE.
std::vector<std::string> ReplaceKeys(const Graph& graph, std::span<const Signature> signatures,
                                     Side side, const std::vector<std::string>& words) {
  std::vector<std::string> replaced;
  for (const std::string& word : words) {
    const std::string key = word.substr(0, word.find('='));
    const NodeId node = graph.Find(TensorName(key).node);
    const bool means_node = node != kNoNode && (side == &Signature::outputs ||
                                                graph[node].role() == Role::kPlaceholder);
    const std::vector<std::string> names = TensorsOfKey(signatures, side, key);
    if (means_node || names.empty()) {
      replaced.push_back(word);
    } else {
      for (const std::string& name : names) replaced.push_back(name + word.substr(key.size()));
    }
  }
  return replaced;
}

}  // namespace

Interface WithTensorNames(const Graph& graph, std::span<const Signature> signatures,
                          const Interface& interface) {
  Interface named = interface;
  for (auto* words : {&named.feeds, &named.shapes, &named.constants})
    *words = ReplaceKeys(graph, signatures, &Signature::inputs, *words);
  for (auto* words : {&named.fetches, &named.keeps})
    *words = ReplaceKeys(graph, signatures, &Signature::outputs, *words);
  return named;
}

}  // namespace grapnel::host
