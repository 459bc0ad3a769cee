#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "offramp/session.h"

namespace offramp::cli {

using Shape = std::vector<int64_t>;

/// What is done to a picture's values in 0..1. Each list is empty, or has one value, or one for each channel.
struct Normalisation {
  std::vector<float> mean;
  std::vector<float> deviation;

  bool given() const { return !mean.empty() || !deviation.empty(); }
};

/// The flags of all the commands.
struct Options {
  std::string model;
  std::vector<std::string> models;  ///< [ENTRY=]MODEL
  /// Only then does one -d take several delegates, for it would otherwise swallow the model.
  bool model_comes_first = false;
  int threads = 0;
  std::vector<std::string> state;  ///< OUTPUT=INPUT
  std::vector<std::string> delegates;
  bool no_fallback = false;
  std::string cache_dir;
  std::optional<PlacementRule> placement;
  std::optional<bool> verify;
  double tolerance = 0;
  int verify_every = 0;
  bool isolate = false;
  double driver_timeout = 0;
  size_t memory_limit = 0;
  bool json = false;

  std::string entry;
  std::vector<std::string> inputs;  ///< [NAME=]FILE
  std::vector<std::string> shapes;  ///< [NAME=]1x3x224x224
  Normalisation normalisation;
  double timeout = 0;

  std::string output_file;
  std::string target;
  std::optional<std::string> output_folder;
  std::optional<std::string> labels;
  std::optional<std::string> trace_file;
  std::optional<std::string> html_file;
  std::optional<int> top;
  std::optional<int> runs;
  bool graph = false;
  bool check = false;
  bool test = false;
};

}  // namespace offramp::cli
