#include "offramp/devices.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>

#include "commands.h"
#include "json.h"
#include "print.h"
#include "printable.h"

namespace offramp::cli {
namespace {

using Outcome = OpTest::Outcome;

/// What the op suite made of one delegate.
struct Verdict {
  std::string delegate;
  /// Why it could not be opened.
  std::optional<std::string> problem{};
  std::vector<OpTest> cases{};

  int64_t count(Outcome outcome) const {
    return std::count_if(cases.begin(), cases.end(), [&](const OpTest& test) { return test.outcome == outcome; });
  }
};

std::string outcome_text(Outcome outcome) {
  return std::array{"passed", "declined", "failed"}[static_cast<size_t>(outcome)];
}

Json describe_devices(const std::vector<DeviceInfo>& found) {
  Json list = Json::array();
  for (const DeviceInfo& device : found) {
    list.push_back({{"delegate", device.delegate},
                    {"name", device.name},
                    {"available", device.available},
                    {"reason", value_or_null(device.reason)},
                    {"note", value_or_null(device.note)}});
  }
  return list;
}

void print_devices(const std::vector<DeviceInfo>& found) {
  std::vector<Row> rows{{"delegate", "device", "available"}};
  std::set<std::string> notes;
  for (const DeviceInfo& device : found) {
    rows.push_back({device.delegate, device.name, device.available ? "yes" : "no: " + device.reason.value_or("")});
    if (device.note) notes.insert(printable(device.delegate + ": " + *device.note));
  }
  print_table("lll", rows);
  if (!notes.empty()) print("\n");
  for (const std::string& note : notes) print(note + "\n");
}

std::vector<std::string> delegates_with_a_device() {
  std::vector<std::string> names;
  for (const DeviceInfo& device : devices()) {
    if (device.available && (names.empty() || names.back() != device.delegate)) names.push_back(device.delegate);
  }
  return names;
}

Verdict run_suite(const std::string& delegate) {
  try {
    return {.delegate = delegate, .cases = test_delegate(delegate)};
  } catch (const Error& error) {
    if (error.code() != ErrorCode::device) throw;
    return {.delegate = delegate, .problem = error.what()};
  }
}

Json describe_verdict(const Verdict& verdict) {
  Json cases = Json::array();
  for (const OpTest& test : verdict.cases) {
    cases.push_back({{"name", test.name},
                     {"outcome", outcome_text(test.outcome)},
                     {"error", value_or_null(test.error)},
                     {"reason", test.reason.empty() ? Json() : Json(test.reason)}});
  }
  return {{"delegate", verdict.delegate},
          {"available", !verdict.problem},
          {"reason", value_or_null(verdict.problem)},
          {"cases", cases}};
}

void print_verdict(const Verdict& verdict) {
  if (verdict.problem) return print(printable(verdict.delegate + ": not tested: " + *verdict.problem) + "\n");
  std::vector<Row> rows{{"outcome", "error", "case", "reason"}};
  // The failures come last, where they stay on the screen.
  for (const Outcome outcome : {Outcome::passed, Outcome::declined, Outcome::failed}) {
    for (const OpTest& test : verdict.cases) {
      if (test.outcome != outcome) continue;
      rows.push_back(
          {outcome_text(outcome), test.error ? fmt::format("{:.1e}", *test.error) : "", test.name, test.reason});
    }
  }
  print_table("lrll", rows);
  print(fmt::format("\n{}: {} passed, {} declined, {} failed\n", printable(verdict.delegate),
                    verdict.count(Outcome::passed), verdict.count(Outcome::declined), verdict.count(Outcome::failed)));
}

void test_devices(const Options& options) {
  const bool named = !options.delegates.empty();
  Json report = Json::array();
  std::vector<std::string> failures;
  for (const std::string& delegate : named ? options.delegates : delegates_with_a_device()) {
    const Verdict verdict = run_suite(delegate);
    if (!options.json && !report.empty()) print("\n");
    if (!options.json) print_verdict(verdict);
    report.push_back(describe_verdict(verdict));
    if (verdict.count(Outcome::failed) > 0 || (named && verdict.problem)) failures.push_back(delegate);
  }
  if (options.json) print_json(report);
  if (!options.json && report.empty()) print("no device is available; `offramp devices` says why\n");
  if (!failures.empty()) throw BadNews(fmt::format("{} did not pass the test", fmt::join(failures, " and ")));
}

}  // namespace

void list_or_test_devices(const Options& options) {
  if (options.test) return test_devices(options);
  const std::vector<DeviceInfo> found = devices(options.delegates);
  options.json ? print_json(describe_devices(found)) : print_devices(found);
}

}  // namespace offramp::cli
