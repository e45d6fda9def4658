// A table that tells, for each item put in, the first one that was the same.
#ifndef GRAPNEL_PLUGINS_COMMON_SUBGRAPH_ELIMINATION_ORIGINALS_H_
#define GRAPNEL_PLUGINS_COMMON_SUBGRAPH_ELIMINATION_ORIGINALS_H_

#include <bit>
#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

namespace grapnel {

constexpr uint64_t Mix(uint64_t hash, uint64_t word) {
  hash = (std::rotl(hash, 23) ^ word) * 0x9E3779B97F4A7C15;
  return hash ^ (hash >> 32);
}

inline uint64_t Mix(uint64_t hash, std::string_view bytes) {
  return Mix(hash, std::hash<std::string_view>()(bytes));
}

// Most items differ at a glance, and most that look alike are alike. So an item is filed under a
// cheap sketch, and its full hash is taken only if a different item has that sketch already.
// The table is its own since, at the few thousand nodes of most graphs, it takes under half the
// time of absl::flat_hash_map for each item. At 100,000 it takes twice that time, and at a million
// as long. `Item` is a handle that is false when it is none.
template <typename Item>
class Originals {
 public:
  // Returns `item` if it is the first of its kind.
  template <typename Hash, typename Same>
  Item Find(Item item, uint64_t sketch, Hash hash, Same same) {
    const Item first = FindOrAdd(item, sketch, [](Item, Item) { return true; });
    if (first == item || same(first, item)) return first;
    return FindOrAdd(item, Mix(sketch, hash(item)), same);
  }

 private:
  struct Slot {
    uint64_t key = 0;
    Item item;
  };

  template <typename Same>
  Item FindOrAdd(Item item, uint64_t key, Same same) {
    if (2 * size_ >= slots_.size()) Grow();
    size_t at = key & mask();
    for (; slots_[at].item; at = (at + 1) & mask()) {
      if (slots_[at].key == key && same(slots_[at].item, item)) return slots_[at].item;
    }
    slots_[at] = {key, item};
    ++size_;
    return item;
  }

  void Grow() {
    std::vector<Slot> old(slots_.empty() ? 64 : 2 * slots_.size());
    old.swap(slots_);
    for (const Slot& slot : old) {
      if (!slot.item) continue;
      size_t at = slot.key & mask();
      while (slots_[at].item) at = (at + 1) & mask();
      slots_[at] = slot;
    }
  }

  size_t mask() const { return slots_.size() - 1; }

  std::vector<Slot> slots_;
  size_t size_ = 0;
};

}  // namespace grapnel

#endif  // GRAPNEL_PLUGINS_COMMON_SUBGRAPH_ELIMINATION_ORIGINALS_H_
