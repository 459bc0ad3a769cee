#pragma once

#include "format/file.h"
#include "runtime/supervisor.h"

namespace offramp {

/// Puts `what` before an error's message. No input has been given yet, so a bad index or size is the model's own.
template <class Action>
auto opening(const std::string& what, const Action& action) {
  try {
    return throwing_only_errors(action);
  } catch (const Error& error) {
    const ErrorCode code = error.code() == ErrorCode::invalid_input ? ErrorCode::invalid_model : error.code();
    fail(code, "{}: {}", what, error.what());
  }
}

/// A model as the caller has given it, in any format.
class Source {
 public:
  /// The name of its entry may be empty.
  explicit Source(const NamedModel& model);

  bool is_named() const { return !name_.empty(); }
  /// How a message names it.
  const std::string& description() const { return description_; }
  /// Empty for a model that has none.
  const std::filesystem::path& path() const { return path_; }
  /// Null unless it is an .ofr file.
  const format::File* compiled() const { return compiled_ ? &*compiled_ : nullptr; }

  /// Its optimised graphs. Entries are named after the caller's, and variables kept apart from those of other models.
  Model read() const;
  /// One entry again, for other sizes. An .ofr file has only those that it was given when it was compiled, and
  /// there may be several to try in turn.
  std::optional<Model::Entry> read_variant(size_t index, const std::string& name, const InputSizes& sizes,
                                           size_t choice = 0) const;

 private:
  void rename_variables(Model::Entry& entry) const;

  std::string name_;
  std::string description_;
  std::filesystem::path path_;
  SharedBytes bytes_;
  std::optional<format::File> compiled_;
};

/// Throws `invalid_input` where there is none, or one has no name.
std::vector<Source> sources_of(const std::vector<NamedModel>& models);

/// For one model, which needs no name.
template <class Model>
std::vector<Source> sources_of(const Model& model) {
  return {Source({"", model})};
}

std::string describe_sources(const std::vector<Source>& sources);

}  // namespace offramp
