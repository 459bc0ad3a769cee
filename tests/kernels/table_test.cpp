#include "kernels/table.h"

#include <cstdlib>

#include "support/errors.h"

namespace offramp::kernels {
namespace {

TEST(Table, ScalarComesFirstAndTheFastestIsTheDefault) {
  EXPECT_EQ(supported_tables().front().name, "scalar");
  EXPECT_EQ(&table_within(""), &supported_tables().back());
}

TEST(Table, EachSupportedSetIsChosenByItsName) {
  for (const Table& table : supported_tables()) EXPECT_EQ(&table_within(table.name), &table);
}

TEST(Table, ACapGivesTheBestOfItsOwnArchitecture) {
#if defined(__aarch64__)
  EXPECT_EQ(table_within("neoni8mm").name, supported_tables().back().name);
  EXPECT_EQ(table_within("amx").name, "scalar");
#else
  EXPECT_EQ(table_within("amx").name, supported_tables().back().name);
  EXPECT_EQ(table_within("neoni8mm").name, "scalar");
#endif
}

TEST(Table, AnUnknownCapListsTheKnownOnes) {
  EXPECT_TRUE(test::fails_with(ErrorCode::invalid_input, "OFFRAMP_ISA is sse9; expected one of scalar, avx2",
                               [] { table_within("sse9"); }));
}

TEST(Table, TheEnvironmentSetsTheCap) {
  const char* given = std::getenv("OFFRAMP_ISA");
  const std::string before = given ? given : "";
  setenv("OFFRAMP_ISA", "scalar", 1);
  EXPECT_EQ(chosen_table().name, "scalar");
  setenv("OFFRAMP_ISA", "", 1);
  EXPECT_EQ(&chosen_table(), &supported_tables().back());
  setenv("OFFRAMP_ISA", before.c_str(), 1);
}

}  // namespace
}  // namespace offramp::kernels
