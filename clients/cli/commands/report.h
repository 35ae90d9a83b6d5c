#pragma once

#include <chrono>
#include <string>

#include <absl/status/status.h>

#include "clients/cli/coco/metrics.h"
#include "clients/cli/load/results.h"
#include "spotter/v1/detection.pb.h"

// What the commands print. Tables are for people, and JSON takes one line for each result.
namespace spotter::cli {

struct FileResult {
  std::string file;
  v1::DetectResponse response;
  std::chrono::nanoseconds latency{};  // Of the call, as the client saw it.
  std::string drawn;                   // Where the drawn picture is, if there is one.
};

std::string ToTable(const FileResult& result);
std::string ToJson(const FileResult& result);
std::string ToJson(const std::string& file, const absl::Status& error);

struct FrameResult {
  const std::string& source;
  uint64_t sequence;
  double seconds;
  const v1::DetectStreamResponse& reply;
  std::chrono::nanoseconds latency;
};

std::string ToJson(const FrameResult& result);

std::string ToTable(const load::Step& step);
std::string ToJson(const load::Run& run);

std::string ToTable(const v1::Model& model);
std::string ToJson(const v1::Model& model);

struct Evaluation {
  std::string model;
  const coco::Dataset& dataset;
  size_t detections;
  coco::Metrics metrics;
};

std::string ToTable(const Evaluation& evaluation, bool per_category);
std::string ToJson(const Evaluation& evaluation);

// Spells out control characters, so that a name or label cannot command the terminal.
std::string Printable(absl::string_view text);

// Replaces the bytes that are not UTF-8, which a file's name may have and a request may not.
std::string ValidUtf8(const std::string& text);

void PrintError(absl::string_view message);

}  // namespace spotter::cli
