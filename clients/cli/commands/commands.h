#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "clients/cli/load/results.h"
#include "clients/cpp/client.h"

namespace spotter::cli {

enum class ExitCode { kSuccess = 0, kFailure = 1, kUsage = 2, kUnreachable = 3, kMissed = 4 };

struct CommonArguments {
  std::string server = ClientOptions().server;
  double wait_seconds = 0;
  double timeout_seconds = std::chrono::duration<double>(ClientOptions().timeout).count();
  double retry_seconds = std::chrono::duration<double>(ClientOptions().retry_time).count();
  bool json = false;
  std::string token_file;
  bool tls = false;
  std::string tls_ca;
  std::string tls_cert;
  std::string tls_key;
};

struct DetectArguments {
  std::vector<std::string> files;
  std::string draw;
  // All but the picture.
  v1::DetectRequest request;
};

struct StreamArguments {
  std::string source;
  std::string name;
  std::filesystem::path draw;
  uint64_t max_frames = UINT64_MAX;
  bool raw = false;
  bool jpeg = false;
  // All but the picture.
  v1::DetectRequest request;
};

struct LoadArguments {
  std::vector<std::string> files;
  // A step for each entry, of the one list that has any.
  std::vector<int> concurrency;
  std::vector<double> rate;
  std::vector<int> cameras;
  bool find_capacity = false;
  double fps = 30;
  double seconds = 10;
  double warmup_seconds = 1;
  int connections = 1;
  load::Objectives objectives;
  std::filesystem::path report;
  // All but the picture.
  v1::DetectRequest request;
};

struct EvalArguments {
  std::filesystem::path coco;
  std::filesystem::path images;
  std::filesystem::path save;
  bool per_category = false;
  // All but the picture.
  v1::DetectRequest request;
};

// Results go to standard output, and errors to standard error.
ExitCode RunDetect(const CommonArguments& common, const DetectArguments& arguments);
ExitCode RunStream(const CommonArguments& common, const StreamArguments& arguments);
ExitCode RunLoad(const CommonArguments& common, const LoadArguments& arguments);
ExitCode RunEval(const CommonArguments& common, const EvalArguments& arguments);
ExitCode RunModels(const CommonArguments& common);

}  // namespace spotter::cli
