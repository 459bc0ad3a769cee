#include "qnn/settings.h"

#include <strings.h>

#include "common/options.h"

namespace offramp::delegate::qnn {
namespace {

constexpr std::pair<const char*, uint32_t> kSocs[] = {
#define OFFRAMP_SOC(name, number) {#name, number},
#include "qnn/socs.inc"
#undef OFFRAMP_SOC
};

std::optional<uint32_t> read_soc(const Options& options) {
  const std::optional<std::string> text = options.text("soc");
  if (!text) return std::nullopt;
  if (text->find_first_not_of("0123456789") == text->npos) return options.integer("soc", 1, 9999);
  std::string names;
  for (const auto& [name, number] : kSocs) {
    if (strcasecmp(name, text->c_str()) == 0) return number;
    names.append(name).append(", ");
  }
  throw BadOption("soc", *text, "one of " + names + "or the number that QNN gives a SoC");
}

std::optional<PowerMode> read_power(const Options& options) {
  using enum abi::Voltage;
  using Mode = std::optional<PowerMode>;
  return options
      .choice<Mode>("performance", {{"default", std::nullopt},
                                    {"burst", PowerMode{most, 40, false}},
                                    {"sustained_high_performance", PowerMode{turbo, 100, false}},
                                    {"high_performance", PowerMode{turbo, 100, false}},
                                    {"balanced", PowerMode{raised, 1000, true}},
                                    {"low_balanced", PowerMode{nominal, 1000, true}},
                                    {"high_power_saver", PowerMode{low, 1000, true}},
                                    {"power_saver", PowerMode{lower, 1000, true}},
                                    {"low_power_saver", PowerMode{lowest, 1000, true}},
                                    {"extreme_power_saver", PowerMode{no_vote, 1000, true, abi::Governor::save_power}}})
      .value_or(std::nullopt);
}

std::optional<abi::ProfileLevel> read_profile(const Options& options) {
  using enum abi::ProfileLevel;
  return options
      .choice<std::optional<abi::ProfileLevel>>("profile",
                                                {{"off", std::nullopt}, {"basic", basic}, {"detailed", detailed}})
      .value_or(std::nullopt);
}

OpPackage read_package(const std::string& text) {
  std::vector<std::string> parts(1);
  for (const char letter : text) letter == ':' ? void(parts.emplace_back()) : parts.back().push_back(letter);
  if (parts.size() < 2 || parts.size() > 3 || std::ranges::count(parts, "")) {
    throw BadOption("op_package", text, "PATH:PROVIDER or PATH:PROVIDER:TARGET");
  }
  parts.resize(3);
  return {parts[0], parts[1], parts[2]};
}

}  // namespace

Settings::Settings(const Options& options)
    : soc(read_soc(options)),
      power(read_power(options)),
      optimization(options.integer("optimization", 1, 3)),
      vtcm_megabytes(options.integer("vtcm_mb", 1, 16)),
      profile(read_profile(options)),
      library(read_library(options)) {
  using enum abi::BackendKind;
  backend = options.choice<abi::BackendKind>("backend", {{"htp", htp}, {"gpu", gpu}, {"cpu", cpu}}).value_or(htp);
  half_precision = options.choice<bool>("precision", {{"fp16", true}, {"fp32", false}}).value_or(backend != cpu);
  if (backend == cpu && half_precision) throw BadOption("precision", "fp16", "fp32, which is all that backend=cpu has");
  for (const char* key : {"soc", "performance", "optimization", "vtcm_mb"}) {
    if (backend != htp && options.text(key)) throw BadOption(key, *options.text(key), "none, unless backend=htp");
  }
  for (const std::string& text : options.list("op_package")) packages.push_back(read_package(text));
}

std::string backend_name(abi::BackendKind kind) {
  using enum abi::BackendKind;
  if (kind == htp || kind == gpu || kind == cpu) return kind == htp ? "htp" : kind == gpu ? "gpu" : "cpu";
  return "number " + std::to_string(static_cast<uint32_t>(kind));
}

std::string soc_name(uint32_t soc) {
  for (const auto& [name, number] : kSocs) {
    if (number == soc) return name;
  }
  return "SoC " + std::to_string(soc);
}

}  // namespace offramp::delegate::qnn
