// A pass's line to its user: options in, counters and messages out.
#ifndef GRAPNEL_CONTEXT_HPP_
#define GRAPNEL_CONTEXT_HPP_

#include <forward_list>
#include <limits>
#include <string>
#include <type_traits>

#include "grapnel/node.hpp"

namespace grapnel {

enum class Severity : int32_t {
  kNote = GRAPNEL_SEVERITY_NOTE,
  kWarning = GRAPNEL_SEVERITY_WARNING,
  kError = GRAPNEL_SEVERITY_ERROR
};

class Context {
 public:
  void Count(std::string_view counter, int64_t amount = 1) const {
    api().count(internal::session, internal::ToC(counter), amount);
  }
  /// Says why `node` was left alone, for the report and --explain. Returns false, so that a match
  /// can end with `return context.Decline(node, "...")`.
  bool Decline(Node node, std::string_view why) const {
    Remark(node, why);
    return false;
  }
  /// `node` may be none.
  void Remark(Node node, std::string_view text) const {
    api().remark(internal::session, node.raw(), internal::ToC(text));
  }
  void Warn(std::string_view text) const { api().warn(internal::session, internal::ToC(text)); }
  /// Fails the pass when it returns, and undoes its edits.
  void Fail(std::string_view reason) const { api().fail(internal::session, internal::ToC(reason)); }
  /// As `Fail`, where the cause lies in the user's model and not in the pass.
  template <uint32_t kAbi = internal::kAbi11>
  void Refuse(std::string_view reason) const {
    internal::Require<kAbi>();
    api().refuse(internal::session, internal::ToC(reason));
  }
  /// --memory-limit in bytes, or 0.
  int64_t memory_limit() const { return api().memory_limit(internal::session); }

  /// A finding of a lint pass. `rule` names its kind for tools, and `node` may be none. An error
  /// fails the command once the pipeline has run.
  template <uint32_t kAbi = internal::kAbi11>
  void Report(Severity severity, std::string_view rule, Node node, std::string_view text) const {
    internal::Require<kAbi>();
    api().report(internal::session, static_cast<int32_t>(severity), internal::ToC(rule), node.raw(),
                 internal::ToC(text));
  }
  /// A file that is written with the model or not at all. <grapnel/c/run.h> says where.
  template <uint32_t kAbi = internal::kAbi11>
  void SetSideFile(std::string_view name, std::string_view content) const {
    internal::Require<kAbi>();
    api().set_side_file(internal::session, internal::ToC(name), internal::ToC(content));
  }

 private:
  static const grapnel_run_api& api() { return *internal::host->run; }
};

/// Binds members of a pass to options. What a member starts as is the option's default.
///
///   int64_t max_heads = 8;
///   void Describe(grapnel::Options& options) {
///     options.Add("max_heads", max_heads, "The most heads to fuse.", 1, 64);
///   }
class Options {
 public:
  /// Collects the options' descriptions in `described`, or without it fills the members in.
  explicit Options(std::vector<grapnel_option>* described = nullptr) : described_(described) {}

  void Add(const char* name, bool& member, const char* summary) {
    member = Bind(GRAPNEL_OPTION_BOOL, name, summary, {member, 0, {}}).integer != 0;
  }
  void Add(const char* name, int64_t& member, const char* summary, double minimum = -kNoLimit,
           double maximum = kNoLimit) {
    member = Bind(GRAPNEL_OPTION_INT, name, summary, {member, 0, {}}, minimum, maximum).integer;
  }
  void Add(const char* name, double& member, const char* summary, double minimum = -kNoLimit,
           double maximum = kNoLimit) {
    member = Bind(GRAPNEL_OPTION_FLOAT, name, summary, {0, member, {}}, minimum, maximum).real;
  }
  /// The default must be a literal.
  void Add(const char* name, std::string_view& member, const char* summary) {
    const grapnel_option_value fallback = {0, 0, internal::ToC(member)};
    member = internal::FromC(Bind(GRAPNEL_OPTION_STRING, name, summary, fallback).text);
  }
  /// A list of int64_t, double or std::string_view. The limits are for each number.
  template <typename Item>
  requires(!std::is_enum_v<Item>) void Add(const char* name, std::vector<Item>& member,
                                           const char* summary, double minimum = -kNoLimit,
                                           double maximum = kNoLimit) {
    constexpr int32_t kType = std::is_same_v<Item, int64_t>  ? GRAPNEL_OPTION_INT
                              : std::is_same_v<Item, double> ? GRAPNEL_OPTION_FLOAT
                                                             : GRAPNEL_OPTION_STRING;
    BindItems(Describe(kType, name, summary, minimum, maximum), member);
  }
  /// An enum that counts from 0, or a vector of one. `choices` has a word for each of its values,
  /// with spaces between.
  template <typename Member>
  void AddEnum(const char* name, Member& member, const char* summary, const char* choices) {
    grapnel_option option = Describe(GRAPNEL_OPTION_ENUM, name, summary);
    option.choices = choices;
    BindItems(option, member);
  }
  /// A std::string_view, or a vector of them. A path in a config starts from that config, and
  /// arrives as an absolute one.
  template <typename Member>
  void AddPath(const char* name, Member& member, const char* summary) {
    BindItems(Describe(GRAPNEL_OPTION_PATH, name, summary), member);
  }

 private:
  static constexpr double kNoLimit = std::numeric_limits<double>::infinity();

  static grapnel_option Describe(int32_t type, const char* name, const char* summary,
                                 double minimum = -kNoLimit, double maximum = kNoLimit) {
    return {sizeof(grapnel_option), type, name, summary, {}, minimum, maximum, nullptr, nullptr, 0};
  }

  grapnel_option_value Bind(int32_t type, const char* name, const char* summary,
                            grapnel_option_value fallback, double minimum = -kNoLimit,
                            double maximum = kNoLimit) {
    if (described_ == nullptr) return internal::host->run->option(internal::session, next_++);
    described_->push_back(Describe(type, name, summary, minimum, maximum));
    return described_->back().default_value = fallback;
  }

  template <typename Item>
  static grapnel_option_value ToValue(Item item) {
    if constexpr (std::is_same_v<Item, std::string_view>) {
      return {0, 0, internal::ToC(item)};
    } else if constexpr (std::is_same_v<Item, double>) {
      return {0, item, {}};
    } else {
      static_assert(std::is_same_v<Item, int64_t> || std::is_enum_v<Item>,
                    "an item is an int64_t, a double, a std::string_view or an enum");
      return {static_cast<int64_t>(item), 0, {}};
    }
  }
  template <typename Item>
  static Item FromValue(grapnel_option_value value) {
    if constexpr (std::is_same_v<Item, std::string_view>) {
      return internal::FromC(value.text);
    } else if constexpr (std::is_same_v<Item, double>) {
      return value.real;
    } else {
      return static_cast<Item>(value.integer);
    }
  }

  template <typename Item, uint32_t kAbi = internal::kAbi11>
  void BindItems(grapnel_option option, Item& member) {
    internal::Require<kAbi>();
    if (described_ == nullptr) {
      member = FromValue<Item>(internal::host->run->option(internal::session, next_++));
      return;
    }
    option.default_value = ToValue(member);
    described_->push_back(option);
  }
  template <typename Item, uint32_t kAbi = internal::kAbi11>
  void BindItems(grapnel_option option, std::vector<Item>& member) {
    internal::Require<kAbi>();
    if (described_ == nullptr) {
      member.clear();
      for (const auto& value : internal::Fetch<grapnel_option_value, grapnel_option_value>(
               internal::host->run->option_items, next_++)) {
        member.push_back(FromValue<Item>(value));
      }
      return;
    }
    // A descriptor lives as long as the library.
    static std::forward_list<std::vector<grapnel_option_value>> all_defaults;
    std::vector<grapnel_option_value>& defaults = all_defaults.emplace_front();
    for (const Item item : member) defaults.push_back(ToValue(item));
    option.type |= GRAPNEL_OPTION_LIST;
    option.default_items = defaults.data();
    option.default_item_count = defaults.size();
    described_->push_back(option);
  }

  std::vector<grapnel_option>* described_;
  size_t next_ = 0;
};

}  // namespace grapnel

#endif  // GRAPNEL_CONTEXT_HPP_
