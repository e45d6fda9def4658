// A pass's line to its user: options in, counters and messages out.
#ifndef GRAPNEL_CONTEXT_HPP_
#define GRAPNEL_CONTEXT_HPP_

#include <limits>
#include <string>

#include "grapnel/node.hpp"

namespace grapnel {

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
  /// --memory-limit in bytes, or 0.
  int64_t memory_limit() const { return api().memory_limit(internal::session); }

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

 private:
  static constexpr double kNoLimit = std::numeric_limits<double>::infinity();

  grapnel_option_value Bind(int32_t type, const char* name, const char* summary,
                            grapnel_option_value fallback, double minimum = -kNoLimit,
                            double maximum = kNoLimit) {
    if (described_ == nullptr) return internal::host->run->option(internal::session, next_++);
    described_->push_back(
        {sizeof(grapnel_option), type, name, summary, fallback, minimum, maximum});
    return fallback;
  }

  std::vector<grapnel_option>* described_;
  size_t next_ = 0;
};

}  // namespace grapnel

#endif  // GRAPNEL_CONTEXT_HPP_
