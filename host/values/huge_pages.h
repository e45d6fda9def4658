// Memory for large arrays. With huge pages they take far fewer faults and TLB misses, which is most
// of what a graph of a million nodes costs beyond a small one.
#ifndef GRAPNEL_HOST_VALUES_HUGE_PAGES_H_
#define GRAPNEL_HOST_VALUES_HUGE_PAGES_H_

#include <sys/mman.h>

#include <algorithm>
#include <memory>
#include <vector>

namespace grapnel::host {

template <typename T>
struct HugePageAllocator {
  using value_type = T;
  static constexpr size_t kPage = 2 << 20;
  static constexpr size_t kLeast = kPage * 3 / 4;

  HugePageAllocator() = default;
  template <typename Other>
  HugePageAllocator(const HugePageAllocator<Other>& /*other*/) {}

  T* allocate(size_t count) {
    const size_t bytes = count * sizeof(T);
    if (bytes < kLeast) return std::allocator<T>().allocate(count);
    // A last page is taken whole if most of it is used. The advice may be refused.
    const size_t huge = (bytes + kPage - kLeast) / kPage * kPage;
    void* memory = ::operator new (std::max(bytes, huge), std::align_val_t{kPage});
    madvise(memory, huge, MADV_HUGEPAGE);
    return static_cast<T*>(memory);
  }
  void deallocate(T* memory, size_t count) {
    if (count * sizeof(T) < kLeast) return std::allocator<T>().deallocate(memory, count);
    ::operator delete (memory, std::align_val_t{kPage});
  }

  friend bool operator==(HugePageAllocator, HugePageAllocator) = default;
};

template <typename T>
using LargeVector = std::vector<T, HugePageAllocator<T>>;

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_VALUES_HUGE_PAGES_H_
