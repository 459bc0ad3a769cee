#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <set>

#include <fmt/format.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/write_file.h"
#include "format/file.h"
#include "kernels/integer.h"
#include "kernels/matrix.h"
#include "kernels/targets.h"
#include "offramp/compile.h"
#include "support/errors.h"
#include "support/onnx_writer.h"
#include "support/reseal.h"
#include "support/tensors.h"

namespace offramp::test {
namespace {

namespace fs = std::filesystem;

fs::path sample(int version) { return fs::path(OFFRAMP_FORMAT_TESTS) / fmt::format("version-{}.ofr", version); }

std::span<const std::byte> bytes_of(const std::string& file) { return std::as_bytes(std::span(file)); }

class Format : public testing::Test {
 protected:
  ~Format() override {
    fs::remove(file_);
    cap_.empty() ? unsetenv("OFFRAMP_ISA") : setenv("OFFRAMP_ISA", cap_.c_str(), 1);
  }

  static void use(std::string_view set) { setenv("OFFRAMP_ISA", std::string(set).c_str(), 1); }

  const fs::path file_ = fs::temp_directory_path() / fmt::format("offramp-format-{}.ofr", getpid());

 private:
  const std::string cap_ = std::getenv("OFFRAMP_ISA") ? std::getenv("OFFRAMP_ISA") : "";
};

/// The outputs of a sample's entry "NAME case" are the inputs of NAME, and then its output.
void expect_right_answers(const Session& session) {
  for (const std::string entry : {"picture", "bytes", "loop"}) {
    std::vector<NamedTensor> inputs = session.run({}, {entry + " case"});
    const Tensor expected = inputs.back().tensor;
    inputs.pop_back();
    const std::vector<NamedTensor> outputs = session.run(inputs, {entry});
    ASSERT_EQ(outputs.size(), 1) << entry;
    EXPECT_TRUE(entry == "bytes" ? identical(outputs[0].tensor, expected) : close(outputs[0].tensor, expected))
        << entry;
    EXPECT_GT(std::ranges::max(to_doubles(expected)), 0.5) << entry;
  }
}

/// Each StoredTensor of the file's entries, less those within bodies.
std::vector<Tensor> constants_of(const fs::path& path) {
  std::vector<Tensor> constants;
  for (const Model::Entry& entry : format::File(map_file(path)).model().entries) {
    for (const Node* node : entry.graph.nodes()) {
      for (const Value* input : node->inputs) {
        if (input && input->constant) constants.push_back(input->constant);
      }
    }
  }
  return constants;
}

/// With `from` changed to `to` in its program, as another release might have written it.
std::string edited_sample(std::string_view from, std::string_view to) {
  std::string file(map_file(sample(1)).view);
  file.replace(file.find(from), from.size(), to);
  return resealed(file);
}

TEST_F(Format, TheSampleOfEachVersionRunsOnEachInstructionSet) {
  for (int version = 1; version <= format::kVersion; ++version) {
    for (const kernels::Table& table : kernels::supported_tables()) {
      SCOPED_TRACE(table.name);
      use(table.name);
      const Session session(sample(version));
      EXPECT_EQ(session.compiled_info().at(0).format_version, version);
      session.check_weights();
      expect_right_answers(session);
    }
  }
}

TEST_F(Format, AFileForAnyTargetRunsHere) {
  for (const kernels::Table& target : kernels::packing_tables()) {
    SCOPED_TRACE(target.name);
    compile(sample(1), file_, {.target = std::string(target.name)});
    expect_right_answers(Session(file_));
  }
}

TEST_F(Format, KernelsReadTheirTargetsPackingsInPlace) {
  for (const kernels::Table& table : kernels::supported_tables()) {
    SCOPED_TRACE(table.name);
    use(table.name);
    compile(sample(1), file_);
    std::string file(map_file(file_).view);
    int spoilt = 0;
    for (const Tensor& constant : constants_of(file_)) {
      const StoredTensor& stored = *StoredTensor::of(constant);
      if (stored.has_plain()) continue;
      // Nothing can then be recovered, and repacked.
      for (const auto& [key, packing] : stored.packings()) {
        const size_t place = file.find(packing.pieces.view);
        if (place != std::string::npos) file.replace(place, sizeof(Piece), sizeof(Piece), '\xff'), ++spoilt;
      }
    }
    EXPECT_GE(spoilt, 3);
    expect_right_answers(Session(bytes_of(file)));
    use(table.name == "scalar" ? kernels::supported_tables().back().name : "scalar");
    EXPECT_TRUE(fails_with(ErrorCode::invalid_model, "the file is damaged", [&] { Session{bytes_of(file)}; }));
  }
}

TEST_F(Format, AForgedIndexOfIntegerPanelsIsRefusedOrHarmless) {
  compile(sample(1), file_);
  const SharedBytes sound = map_file(file_);
  int refused = 0;
  for (const Tensor& constant : constants_of(file_)) {
    for (const auto& [key, packing] : StoredTensor::of(constant)->packings()) {
      const size_t start = sound.view.find(packing.index.view);
      for (size_t at = start; at < start + packing.index.view.size(); at += sizeof(int32_t)) {
        std::string file(sound.view);
        file[at + 3] = '\x40';
        try {
          const Session session(bytes_of(file), {.threads = 1});
          std::vector<NamedTensor> inputs = session.run({}, {"bytes case"});
          inputs.pop_back();
          session.run(inputs, {"bytes"});
        } catch (const Error& error) {
          EXPECT_TRUE(std::string_view(error.what()).ends_with("do not fit their index")) << error.what();
          ++refused;
        }
      }
    }
  }
  EXPECT_GE(refused, 3);
}

// Where this fails, older files hold other bytes under the same keys. Raise kPackingVersion, and then update these.
TEST_F(Format, PackingsAreThoseOfTheirVersionOnEveryMachine) {
  std::vector<std::string> found;
  for (const kernels::Table& target : kernels::packing_tables()) {
    compile(sample(1), file_, {.target = std::string(target.name)});
    Digest digest;
    for (const Tensor& constant : constants_of(file_)) {
      for (const auto& [key, packing] : StoredTensor::of(constant)->packings()) {
        digest.add(key).add(packing.weights.view).add(packing.index.view);
      }
    }
    found.push_back(fmt::format("{} {:.8}", target.name, digest.hex()));
  }
  EXPECT_EQ(found,
            (std::vector<std::string>{"scalar dd9ec85b", "avx2 e841da32", "avx512 ea6c3dd2", "avx512vnni fa31f086",
                                      "amx 1e9030cd", "neon cadd3630", "neondot 3dbdd98b", "neoni8mm 27d4b638"}));
}

TEST_F(Format, PackingTablesHaveTheSizesOfTheRealOnes) {
  const auto sizes_of = [](const kernels::Table& table) {
    const kernels::StagedKernels staged = table.integer.staged ? *table.integer.staged : kernels::StagedKernels{};
    return Ints{table.matrix.lanes,  table.matrix.panel_columns,  table.matrix.folds,       !table.matrix.multiply_late,
                table.integer.lanes, table.integer.panel_vectors, table.integer.short_sums, staged.least_depth,
                staged.tap_step,     staged.panel_vectors,        staged.depth_step,        staged.column_bytes};
  };
  for (const kernels::Table& table : kernels::supported_tables()) {
    EXPECT_EQ(sizes_of(table), sizes_of(kernels::packing_table(table.name))) << table.name;
  }
}

TEST_F(Format, EveryLayoutOfAProductGivesBackItsWeights) {
  const auto bytes = [](const Ints& shape, DType dtype) {
    std::vector<double> values;
    for (const float value : random_floats(element_count(shape), 1)) {
      values.push_back(std::round(value * value * value * value * value * 127) + (dtype == DType::uint8 ? 128 : 0));
    }
    return tensor_from_doubles(dtype, shape, values);
  };
  struct Case {
    OnnxNode node;
    DType input;
    std::vector<Dimension> shape;
    Tensor weights;
  };
  const OnnxNode grouped{"Conv", {"x", "w"}, {"y"}, {{"group", int64_t{2}}, {"strides", Ints{2, 2}}}};
  const std::vector<Case> cases{
      {{"MatMul", {"x", "w"}, {"y"}}, DType::float32, {2, 3, 64}, random_tensor({2, 64, 70}, 1)},
      {{"Gemm", {"x", "w"}, {"y"}, {{"transB", int64_t{1}}}}, DType::float32, {3, 256}, random_tensor({1, 256}, 2)},
      {grouped, DType::float32, {1, 32, 5, 5}, random_tensor({48, 16, 3, 3}, 3)},
      {{"MatMulInteger", {"x", "w"}, {"y"}}, DType::uint8, {2, 131}, bytes({131, 70}, DType::uint8)},
      {{"ConvInteger", {"x", "w"}, {"y"}}, DType::uint8, {1, 3, 5, 5}, bytes({20, 3, 3, 3}, DType::int8)},
      {{"ConvInteger", {"x", "w"}, {"y"}, {{"group", int64_t{2}}}},
       DType::uint8,
       {1, 36, 5, 5},
       bytes({40, 18, 3, 3}, DType::int8)},
  };
  for (const Case& own : cases) {
    // Room for the padding, so that every packing is kept.
    const std::string model = write_onnx({.inputs = {{"x", own.input, own.shape}},
                                          .initializers = {{"w", own.weights}, {"room", random_tensor({200'000}, 4)}},
                                          .nodes = {own.node, {"Identity", {"room"}, {"z"}}},
                                          .outputs = {"y", "z"}});
    for (const kernels::Table& target : kernels::packing_tables()) {
      SCOPED_TRACE(fmt::format("{} {} {}", own.node.op_type, to_string(own.weights.shape()), target.name));
      compile(bytes_of(model), file_, {.target = std::string(target.name)});
      const std::vector<Tensor> constants = constants_of(file_);
      const auto found = std::ranges::find(constants, own.weights.size(), &Tensor::size);
      ASSERT_NE(found, constants.end());
      EXPECT_FALSE(StoredTensor::of(*found)->has_plain());
      EXPECT_TRUE(identical(found->reshaped(own.weights.shape()), own.weights));
    }
  }
}

/// A line for each op, and for each of its fields with its kind, and for each choice.
template <class... T>
std::set<std::string> identities(const std::variant<T...>*) {
  std::vector<std::string_view> names;
  const auto add_names = [&]<class One>(const One*) {
    if constexpr (requires { One::kinds; }) {
      names.insert(names.end(), One::kinds.begin(), One::kinds.end());
    } else {
      names.push_back(One::name);
    }
  };
  (add_names(static_cast<const T*>(nullptr)), ...);
  std::set<std::string> lines;
  constexpr std::array kKinds{"flag", "integer", "real", "integers", "sizes", "text", "choice"};
  for (const std::string_view name : names) {
    Op op = make_op(name).value();
    if (!std::holds_alternative<ops::Opaque>(op)) lines.emplace(name);
    for (const Attribute& field : std::holds_alternative<ops::Opaque>(op) ? std::vector<Attribute>() : attributes(op)) {
      lines.insert(fmt::format("{} {} {}", name, field.name, kKinds[field.field.index()]));
      const auto* choice = std::get_if<Attribute::Choice>(&field.field);
      for (size_t i = 0; choice && choice->names.size() != kDTypeNames.size() && i < choice->names.size(); ++i) {
        lines.insert(fmt::format("{} {} = {}", name, field.name, choice->names[i]));
      }
    }
  }
  for (const std::string_view name : kDTypeNames) lines.insert(fmt::format("type {}", name));
  return lines;
}

// Lines may be added to that file, and never changed or taken out.
TEST_F(Format, OpsAndFieldsKeepTheirNames) {
  std::set<std::string> unlisted = identities(static_cast<const Op*>(nullptr));
  std::ifstream listed(fs::path(OFFRAMP_FORMAT_TESTS) / "identities.txt");
  for (std::string line; std::getline(listed, line);) EXPECT_EQ(unlisted.erase(line), 1) << "files have: " << line;
  EXPECT_TRUE(unlisted.empty()) << fmt::format("add these:\n{}\n", fmt::join(unlisted, "\n"));
}

TEST_F(Format, WhatANewerReleaseWroteSaysSo) {
  const auto refusal = [](const std::string& file, std::string_view part) {
    return fails_with(ErrorCode::unsupported, part, [&] { Session{bytes_of(file)}; });
  };
  EXPECT_TRUE(refusal(edited_sample("\x1a\n\1", "\x1a\n\x7f"), "format version 127, from a newer release"));
  EXPECT_TRUE(refusal(edited_sample("tanh", "tanx"), "the op tanx, from a newer release"));
  EXPECT_TRUE(refusal(edited_sample("strides", "strudel"), "attribute strudel, from a newer release"));
}

TEST_F(Format, DamageIsFound) {
  const std::string whole(map_file(sample(1)).view);
  const size_t program_end = load_unaligned<format::Header>(whole.data(), 0).program_end();
  for (const size_t size : {size_t{20}, program_end / 2, whole.size() - 1}) {
    EXPECT_TRUE(fails_with(ErrorCode::invalid_model, "cut short", [&] { Session{bytes_of(whole).first(size)}; }));
  }
  for (size_t place = offsetof(format::Header, program_size); place < whole.size(); place += 1 + place / 8) {
    std::string file = whole;
    file[place] ^= 0x10;
    EXPECT_TRUE(fails_with(ErrorCode::invalid_model, "the file is", [&] {
      const format::File opened({file, nullptr});
      if (place >= program_end) opened.check_weights();
    })) << place;
  }
}

TEST_F(Format, AFileWithinAnotherRunsFromAnyOffset) {
  const SharedBytes whole = map_file(sample(1));
  for (const size_t offset : {4, 4160}) {
    write_file(file_, {std::string(offset, 'x'), whole.view, "the rest of an archive"});
    const std::unique_ptr<FILE, int (*)(FILE*)> archive(std::fopen(file_.c_str(), "rb"), std::fclose);
    const Session session(FileRange{fileno(archive.get()), offset});
    session.check_weights();
    expect_right_answers(session);
  }
}

}  // namespace
}  // namespace offramp::test
