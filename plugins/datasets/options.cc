#include "datasets/options.h"

#include "datasets/wire.h"

namespace grapnel::datasets {
namespace {

// Fields of Options.
constexpr uint64_t kDeterministic = 1;
constexpr uint64_t kOptimizationOptions = 3;
constexpr uint64_t kAutotuneOptions = 7;
// Fields of those two.
constexpr uint64_t kApplyDefaultOptimizations = 1;
constexpr uint64_t kAutotuneEnabled = 1;

// False if the message is malformed.
bool ReadFlag(std::string_view message, uint64_t number, std::optional<bool>& flag) {
  const auto fields = ParseFields(message);
  if (!fields) return false;
  for (const Field& field : *fields) {
    if (field.number == number) flag = field.integer != 0;
  }
  return true;
}

}  // namespace

DatasetOptions::DatasetOptions(std::string_view message, Rewrite rewrite) {
  const bool autotunes =
      rewrite == Rewrite::kMapParallelization || rewrite == Rewrite::kInjectPrefetch;
  bool valid = ReadFlag(message, kDeterministic, deterministic_);
  for (const Field& field : ParseFields(message).value_or(std::vector<Field>())) {
    if (field.number == kOptimizationOptions) {
      valid &= ReadFlag(field.bytes, kApplyDefaultOptimizations, default_rewrites_) &&
               ReadFlag(field.bytes, static_cast<uint64_t>(rewrite), rewrite_);
    } else if (field.number == kAutotuneOptions && autotunes) {
      valid &= ReadFlag(field.bytes, kAutotuneEnabled, autotune_);
    }
  }
  if (!valid) rewrite_ = false;
}

void DatasetOptions::Merge(const DatasetOptions& later) {
  for (const auto option : {&DatasetOptions::rewrite_, &DatasetOptions::default_rewrites_,
                            &DatasetOptions::autotune_, &DatasetOptions::deterministic_}) {
    if ((later.*option).has_value()) this->*option = later.*option;
  }
}

}  // namespace grapnel::datasets
