#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "clients/cpp/client.h"

namespace spotter::cli {

enum class ExitCode { kSuccess = 0, kFailure = 1, kUsage = 2, kUnreachable = 3 };

struct CommonArguments {
  std::string server = ClientOptions().server;
  double wait_seconds = 0;
  double timeout_seconds = std::chrono::duration<double>(ClientOptions().timeout).count();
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
ExitCode RunEval(const CommonArguments& common, const EvalArguments& arguments);
ExitCode RunModels(const CommonArguments& common);

}  // namespace spotter::cli
