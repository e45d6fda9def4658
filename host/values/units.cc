#include "host/values/units.h"

#include "absl/strings/str_format.h"

namespace grapnel::host {
namespace {

std::string Scaled(double value, double step, std::initializer_list<const char*> units) {
  const auto* unit = units.begin();
  for (; value >= step && unit + 1 != units.end(); ++unit) value /= step;
  if (value >= 1e6) return absl::StrFormat("%.3g%s", value, *unit);
  const int decimals = unit == units.begin() || value >= 100 ? 0 : value >= 10 ? 1 : 2;
  return absl::StrFormat("%.*f%s", decimals, value, *unit);
}

}  // namespace

std::string FormatBytes(double bytes) {
  return Scaled(bytes, 1024, {" B", " KiB", " MiB", " GiB", " TiB", " PiB"});
}
std::string FormatSeconds(double seconds) {
  return Scaled(seconds * 1e9, 1000, {" ns", " us", " ms", " s"});
}
std::string FormatCount(double count) {
  return Scaled(count, 1000, {"", " k", " M", " G", " T", " P"});
}

}  // namespace grapnel::host
