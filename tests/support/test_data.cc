#include "tests/support/test_data.h"

#include <cstdlib>
#include <fstream>
#include <stdexcept>

namespace spotter::test {
namespace {

std::string Environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): no test sets any.
  return value != nullptr ? value : "";
}

}  // namespace

void WithTestData::SetUp() {
  root_ = Environment("SPOTTER_TEST_DATA");
  if (root_.empty() && Environment("CI").empty()) GTEST_SKIP() << "SPOTTER_TEST_DATA is not set";
  ASSERT_TRUE(std::filesystem::is_directory(root_))
      << "SPOTTER_TEST_DATA must name a folder, but is " << root_;
}

std::string ReadBytes(const std::filesystem::path& path) {
  std::string bytes(std::filesystem::file_size(path), '\0');
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes))) {
    throw std::runtime_error("cannot read " + path.string());
  }
  return bytes;
}

void WriteBytes(const std::filesystem::path& path, const std::string& bytes) {
  if (!(std::ofstream(path, std::ios::binary) << bytes << std::flush)) {
    throw std::runtime_error("cannot write " + path.string());
  }
}

TemporaryFolder::TemporaryFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "spotter-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot create " + pattern);
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace spotter::test
