#include <flatbuffers/flatbuffers.h>
#include <fmt/format.h>
#include <unistd.h>

#include "format/file.h"
#include "format/write.h"
#include "support/errors.h"
#include "support/reseal.h"

// Files whose checksums are right, and whose contents no compiler would write.

namespace offramp::test {
namespace {

using Offset = flatbuffers::Offset<void>;

/// Writes tables one by one, so that they can be shared.
class Forger {
 public:
  /// The fields go by their places.
  Offset table(const std::map<int, std::variant<Offset, int64_t>>& fields) {
    const auto start = builder_.StartTable();
    for (const auto& [place, value] : fields) {
      const auto slot = flatbuffers::FieldIndexToOffset(place);
      if (const auto* number = std::get_if<int64_t>(&value)) builder_.AddElement<int64_t>(slot, *number, 0);
      if (const auto* offset = std::get_if<Offset>(&value)) builder_.AddOffset(slot, *offset);
    }
    return {builder_.EndTable(start)};
  }
  Offset text(const std::string& value) { return builder_.CreateString(value).Union(); }
  Offset repeated(Offset item, size_t count = 1) { return builder_.CreateVector(std::vector(count, item)).Union(); }

  format::File file(int field, Offset value, size_t data_size = 0) {
    builder_.Finish(table({{field, value}}));
    format::Header header{.program_size = builder_.GetSize()};
    header.file_size = header.data_start() + data_size;
    std::string bytes(reinterpret_cast<const char*>(&header), sizeof header);
    bytes.append(reinterpret_cast<const char*>(builder_.GetBufferPointer()), builder_.GetSize());
    bytes.resize(header.file_size);
    return format::File(copy_bytes(resealed(bytes)));
  }

  Model model_of(Offset program, size_t entries = 1) {
    return file(format::file::entries, repeated(table({{format::entry::program, program}}), entries)).model();
  }

 private:
  flatbuffers::FlatBufferBuilder builder_;
};

format::Contents::Entry entry_of(std::string_view text, std::vector<Port> inputs, std::vector<Port> outputs = {{"y"}}) {
  return {"main", freeze(parse_graph(text)), std::move(inputs), std::move(outputs)};
}

format::File written(const format::Contents& contents) {
  const auto path = std::filesystem::temp_directory_path() / fmt::format("offramp-forged-{}.ofr", getpid());
  format::write(contents, path);
  const SharedBytes bytes = map_file(path);
  std::filesystem::remove(path);
  return format::File(bytes);
}

TEST(ForgedFile, CannotNameOneThingWithoutEnd) {
  const auto read_copies = [](size_t count) {
    Forger forger;
    const Offset text = forger.table({{format::text::text, forger.text(std::string(10'000, 'x'))}});
    return forger.file(format::file::delegates, forger.repeated(text, count)).info().delegates.size();
  };
  EXPECT_EQ(read_copies(2), 2);
  EXPECT_TRUE(fails_with(ErrorCode::limit, "refers to its own parts", [&] { read_copies(10'000); }));
}

TEST(ForgedFile, HasLimitsOnNestingStepsAndEntries) {
  EXPECT_TRUE(fails_with(ErrorCode::limit, "nested more than 64", [] {
    Forger forger;
    Offset program = forger.table({});
    for (int depth = 0; depth < 10'000; ++depth) {
      const Offset step = forger.table({{format::step::bodies, forger.repeated(program)}});
      program = forger.table({{format::program::steps, forger.repeated(step)}});
    }
    forger.model_of(program);
  }));
  EXPECT_TRUE(fails_with(ErrorCode::limit, "more than 1000000 steps", [] {
    Forger forger;
    forger.model_of(forger.table({{format::program::steps, forger.repeated(forger.table({}), kMostNodes + 1)}}));
  }));
  EXPECT_TRUE(fails_with(ErrorCode::limit, "4097 entries", [] {
    Forger forger;
    forger.model_of(forger.table({}), format::kMostEntries + 1);
  }));
  EXPECT_TRUE(fails_with(ErrorCode::limit, "4097 entries",
                         [] { written({.entries = std::vector<format::Contents::Entry>(format::kMostEntries + 1)}); }));
}

TEST(ForgedFile, CannotUseItsDataTwice) {
  Forger forger;
  const Offset bundle = forger.table({{format::bundle::bytes, forger.table({{format::range::size, int64_t{64}}})}});
  const format::File file = forger.file(format::file::bundles, forger.repeated(bundle, 2), 64);
  EXPECT_TRUE(fails_with(ErrorCode::invalid_model, "overlap", [&] { file.bundles(); }));
}

TEST(ForgedFile, CannotImplyHugeWeights) {
  const auto open_copies = [](size_t count) {
    Forger forger;
    const Offset weights =
        forger.table({{format::weights::dtype, forger.text("int8")}, {format::weights::size, int64_t{1} << 30}});
    forger.file(format::file::weights, forger.repeated(weights, count));
  };
  EXPECT_NO_THROW(open_copies(2));
  EXPECT_TRUE(fails_with(ErrorCode::limit, "2 GiB more than it holds", [&] { open_copies(3); }));
}

TEST(ForgedFile, PiecesStayWithinTheirBounds) {
  constexpr int64_t kHuge = std::numeric_limits<int64_t>::max();
  const auto recover = [](const Piece& piece) {
    Packing packing{share_bytes(std::vector<uint8_t>{7, 8})};
    Pieces pieces;
    pieces.add(piece, Ints{0});
    pieces.move_to(packing);
    return to_ints(recover_elements(DType::uint8, 3, std::array{&std::as_const(packing)}));
  };
  const Piece sound{.columns = 2, .column_pitch = 1, .column_stride = 2, .run_pitch = kHuge, .run_stride = kHuge};
  EXPECT_EQ(recover(sound), (Ints{7, 0, 8}));
  for (const auto field :
       {&Piece::offset, &Piece::first, &Piece::columns, &Piece::column_pitch, &Piece::column_stride, &Piece::run}) {
    for (const int64_t value : {int64_t{-1}, int64_t{3}, kHuge}) {
      Piece piece = sound;
      piece.*field = value;
      EXPECT_TRUE(fails_with(ErrorCode::invalid_model, "out of bounds", [&] { recover(piece); })) << value;
    }
  }
}

TEST(ForgedFile, PortsMustFitTheProgram) {
  const auto refuses = [](std::string_view inputs, const Port& port, std::string_view message) {
    return fails_with(ErrorCode::invalid_model, message, [&] {
      written({.entries = {entry_of(fmt::format("{}\noutput y = x", inputs), {port})}}).model();
    });
  };
  const Port sequence{"x", Port::Kind::sequence};
  EXPECT_TRUE(refuses("input x: int8[n]", sequence, "lacks a tensor for x"));
  EXPECT_TRUE(refuses("input x: int8[4]\ninput rows: int64[m,9]", sequence, "not laid out as a sequence"));
  EXPECT_TRUE(refuses("input x: int4[n]\ninput rows: int64[m,9]", sequence, "not laid out as a sequence"));
  EXPECT_TRUE(refuses("input x: int8[n]\ninput flag: bool[]", {"x", Port::Kind::variable, true}, "x is optional"));
  for (const Quantization& bad : {Quantization{}, {{1, 2}, {0}}, {{-1}, {0}}, {{1, 2}, {0, 0}, -1}}) {
    EXPECT_TRUE(refuses("input x: int8[2]", {.name = "x", .quantization = bad}, "quantisation"));
  }
}

TEST(ForgedFile, AVariantMustTakeAndGiveWhatItsEntryDoes) {
  const InputSizes sizes{{"x", 0, 1}};
  const auto read = [&](format::Contents::Entry variant, size_t choice = 0) {
    format::Contents::Entry general = entry_of("input x: float32[n,m]\noutput y = x", {{"x"}});
    variant.sizes = sizes;
    general.variants.assign(choice + 1, variant);
    return written({.entries = {general}}).variant(0, sizes, choice).has_value();
  };
  const format::Contents::Entry sound = entry_of("input x: float32[1,m]\noutput y = x", {{"x"}});
  EXPECT_TRUE(read(sound, 63));
  EXPECT_FALSE(read(sound, 64));
  for (const format::Contents::Entry& bad : {
           entry_of("input x: float32[1,5]\noutput y = x", {{"x"}}),
           entry_of("input x: float32[1]\noutput y = x", {{"x"}}),
           entry_of("input x: float32[1,m]\ny = cast(x) to=float64\noutput y", {{"x"}}),
           entry_of("input x: float32[1,m]\ninput z: int8[9]\noutput y = x", {{"x"}, {"z"}}),
           entry_of("input x: float32[1,m]\noutput y = x", {{"x"}}, {{"y", Port::Kind::variable}}),
       }) {
    EXPECT_TRUE(fails_with(ErrorCode::invalid_model, "other inputs or outputs", [&] { read(bad); }));
  }
}

}  // namespace
}  // namespace offramp::test
