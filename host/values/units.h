// Quantities as people read them.
#ifndef GRAPNEL_HOST_VALUES_UNITS_H_
#define GRAPNEL_HOST_VALUES_UNITS_H_

#include <string>

namespace grapnel::host {

// "1.50 MiB", "12.3 ms" and "4.10 G".
std::string FormatBytes(double bytes);
std::string FormatSeconds(double seconds);
std::string FormatCount(double count);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_VALUES_UNITS_H_
