#pragma once

#include <filesystem>
#include <string>

#include <gtest/gtest.h>

namespace spotter::test {

// A test that reads outside data from $SPOTTER_TEST_DATA. Without that it is skipped, or fails
// where $CI is set.
class WithTestData : public testing::Test {
 protected:
  void SetUp() override;

  std::filesystem::path DataPath(const std::filesystem::path& relative) const {
    return root_ / relative;
  }

 private:
  std::filesystem::path root_;
};

// Both throw on failure.
std::string ReadBytes(const std::filesystem::path& path);
void WriteBytes(const std::filesystem::path& path, const std::string& bytes);

// A new folder that is removed with everything in it.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace spotter::test
