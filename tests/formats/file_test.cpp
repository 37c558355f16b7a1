#include "formats/file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "formats/files.h"

namespace tensel {
namespace {

namespace fs = std::filesystem;

class ReplaceFile : public FileTest {
 protected:
  static void save(const std::string& target, std::string_view bytes) {
    replace_file(target, [&](WriteBytes append) { append(bytes); });
  }
  ptrdiff_t file_count() const { return std::distance(fs::directory_iterator(folder), {}); }
};

TEST_F(ReplaceFile, KeepsPermissions) {
  write("old");
  const auto permissions = static_cast<fs::perms>(0640);
  fs::permissions(path, permissions);
  save(path, "new");
  EXPECT_EQ(content(), "new");
  EXPECT_EQ(fs::status(path).permissions(), permissions);
  EXPECT_EQ(file_count(), 1);
}

TEST_F(ReplaceFile, FollowsLinksEvenToAFileThatIsNotThereYet) {
  fs::create_directory(folder + "/links");
  fs::create_symlink("../file", folder + "/links/first");
  fs::create_symlink(folder + "/links/first", folder + "/second");
  for (const char* bytes : {"one", "two"}) {
    save(folder + "/second", bytes);
    EXPECT_EQ(content(), bytes);
  }
  EXPECT_TRUE(fs::is_symlink(folder + "/second"));
  fs::create_symlink("loop", folder + "/loop");
  EXPECT_THROW(save(folder + "/loop", ""), FileError);
}

TEST_F(ReplaceFile, AFailedWriteLeavesTheEarlierFileAndNoOther) {
  write("old");
  rlimit earlier{};
  getrlimit(RLIMIT_FSIZE, &earlier);
  const rlimit small{1000, earlier.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  EXPECT_THROW(npy::save(zeros({1000}), path), FileError);
  setrlimit(RLIMIT_FSIZE, &earlier);
  std::signal(SIGXFSZ, handler);
  EXPECT_EQ(content(), "old");
  EXPECT_EQ(file_count(), 1);
}

TEST_F(ReplaceFile, AKilledSaveLeavesTheEarlierFileAndNoOther) {
  const int probe = open(folder.c_str(), O_WRONLY | O_TMPFILE, 0600);
  if (probe < 0) GTEST_SKIP() << "this file system has no unnamed files";
  close(probe);
  write("old");
  const auto save_and_die = [&] {
    replace_file(path, [](WriteBytes append) {
      append("half");
      std::raise(SIGKILL);
    });
  };
  EXPECT_EXIT(save_and_die(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(content(), "old");
  EXPECT_EQ(file_count(), 1);
}

TEST_F(ReplaceFile, OnlyRegularFilesAreReadOrReplaced) {
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  for (const std::string& target : {path, folder, folder + "/missing/file", std::string()}) {
    EXPECT_THROW(map_file(target), FileError) << target;
    EXPECT_THROW(save(target, "x"), FileError) << target;
  }
  EXPECT_TRUE(fs::is_fifo(path));
}

}  // namespace
}  // namespace tensel
