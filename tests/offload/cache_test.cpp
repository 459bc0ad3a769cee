#include "offload/cache.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>

#include "offramp/error.h"

namespace offramp::offload {
namespace {

namespace fs = std::filesystem;

class CacheTest : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(folder); }

  static std::string key(char digit) { return std::string(32, digit); }
  fs::path entry(char digit) const { return folder / (key(digit) + ".offramp"); }
  static void age(const fs::path& path, int hours) {
    fs::last_write_time(path, fs::file_time_type::clock::now() - std::chrono::hours(hours));
  }

  const fs::path folder = fs::path(testing::TempDir()) / ("offramp cache " + std::to_string(getpid()));
  const std::string bytes = std::string(10'000, 'x');
  /// With room for three entries.
  const Cache cache{folder, 35'000};
};

TEST_F(CacheTest, GivesBackWhatWasWrittenUnderThatKeyAlone) {
  EXPECT_FALSE(cache.read(key('a')));
  cache.write(key('a'), bytes);
  EXPECT_EQ(cache.read(key('a')).value().view, bytes);
  fs::copy_file(entry('a'), entry('b'));
  EXPECT_FALSE(cache.read(key('b')));
}

TEST_F(CacheTest, DropsADamagedEntryWithItsDriversFiles) {
  for (const uintmax_t size : {0, 10, 32, 10'031, 10'033}) {
    cache.write(key('a'), bytes);
    const fs::path drivers = cache.driver_folder(key('a'));
    fs::resize_file(entry('a'), size);
    EXPECT_FALSE(cache.read(key('a'))) << size;
    EXPECT_FALSE(fs::exists(drivers)) << size;
  }
}

TEST_F(CacheTest, DropsWhatWasUsedLongestAgo) {
  for (const char digit : {'a', 'b', 'c'}) {
    cache.write(key(digit), bytes);
    age(entry(digit), 'd' - digit);
  }
  EXPECT_TRUE(cache.read(key('a')));
  cache.write(key('d'), bytes);
  EXPECT_FALSE(fs::exists(entry('b')));
  for (const char digit : {'a', 'c', 'd'}) EXPECT_TRUE(fs::exists(entry(digit))) << digit;
}

TEST_F(CacheTest, CountsDriversFilesAndKeepsTheNewestEntryWhateverItsSize) {
  cache.write(key('a'), bytes);
  std::ofstream(fs::path(cache.driver_folder(key('b'))) / "model") << bytes << bytes << bytes << bytes;
  cache.write(key('b'), "marker");
  EXPECT_FALSE(cache.read(key('a')));
  EXPECT_TRUE(cache.read(key('b')));
}

TEST_F(CacheTest, RemovesAbandonedWritesAndNothingOfTheUsers) {
  cache.write(key('a'), bytes);
  const fs::path abandoned = folder / (key('b') + ".1.partial");
  const fs::path in_progress = folder / (key('b') + ".2.partial");
  const std::vector<fs::path> others{folder / "notes.offramp", folder / "movie.partial", folder / (key('c') + ".jpg")};
  for (const fs::path& path : {abandoned, others[0], others[1], others[2], in_progress}) {
    std::ofstream(path) << bytes << bytes << bytes << bytes;
    if (path != in_progress) age(path, 5);
  }
  cache.write(key('d'), bytes);
  EXPECT_FALSE(fs::exists(abandoned));
  for (const fs::path& path : {in_progress, entry('a'), others[0], others[1], others[2]}) EXPECT_TRUE(fs::exists(path));
}

TEST_F(CacheTest, RemovesALinkAndNotWhatItPointsTo) {
  cache.write(key('a'), bytes);
  const fs::path drivers = cache.driver_folder(key('a'));
  fs::create_directory_symlink(drivers, folder / (key('b') + ".driver"));
  std::ofstream(drivers / "model") << bytes;
  cache.remove(key('b'));
  EXPECT_FALSE(fs::exists(folder / (key('b') + ".driver")));
  EXPECT_TRUE(fs::exists(drivers / "model"));
}

TEST_F(CacheTest, SaysWhereItCannotWrite) {
  cache.write(key('a'), bytes);
  const Cache under_a_file(entry('a') / "cache");
  EXPECT_THROW(under_a_file.write(key('a'), bytes), Error);
  EXPECT_EQ(under_a_file.driver_folder(key('a')), "");
}

}  // namespace
}  // namespace offramp::offload
