#include "datasets/options.h"

#include <protozero/pbf_reader.hpp>

namespace grapnel::datasets {
namespace {

// Fields of Options.
constexpr uint32_t kDeterministic = 1;
constexpr uint32_t kOptimizationOptions = 3;
constexpr uint32_t kAutotuneOptions = 7;
// Fields of those two.
constexpr uint32_t kApplyDefaultOptimizations = 1;
constexpr uint32_t kAutotuneEnabled = 1;

// Throws if the message is malformed.
void ReadFlag(protozero::pbf_reader message, uint32_t number, std::optional<bool>& flag) {
  while (message.next(number, protozero::pbf_wire_type::varint)) flag = message.get_uint64() != 0;
}

}  // namespace

DatasetOptions::DatasetOptions(std::string_view message, Rewrite rewrite) {
  const bool autotunes =
      rewrite == Rewrite::kMapParallelization || rewrite == Rewrite::kInjectPrefetch;
  try {
    protozero::pbf_reader in(message.data(), message.size());
    ReadFlag(in, kDeterministic, deterministic_);
    while (in.next()) {
      const bool is_message = in.wire_type() == protozero::pbf_wire_type::length_delimited;
      if (is_message && in.tag() == kOptimizationOptions) {
        const protozero::pbf_reader rewrites = in.get_message();
        ReadFlag(rewrites, kApplyDefaultOptimizations, default_rewrites_);
        ReadFlag(rewrites, static_cast<uint32_t>(rewrite), rewrite_);
      } else if (is_message && in.tag() == kAutotuneOptions && autotunes) {
        ReadFlag(in.get_message(), kAutotuneEnabled, autotune_);
      } else {
        in.skip();
      }
    }
  } catch (const protozero::exception&) {
    rewrite_ = false;
  }
}

void DatasetOptions::Merge(const DatasetOptions& later) {
  for (const auto option : {&DatasetOptions::rewrite_, &DatasetOptions::default_rewrites_,
                            &DatasetOptions::autotune_, &DatasetOptions::deterministic_}) {
    if ((later.*option).has_value()) this->*option = later.*option;
  }
}

}  // namespace grapnel::datasets
