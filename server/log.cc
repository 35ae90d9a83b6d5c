#include "server/log.h"

#include <cstdlib>

#include <google/protobuf/stubs/logging.h>
#include <grpc/support/log.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <nlohmann/json.hpp>

#include "engine/detect/text.h"

namespace spotter::server {
namespace {

// A message may quote files, so its control characters are replaced.
class Message final : public spdlog::custom_flag_formatter {
 public:
  explicit Message(bool as_json) : as_json_(as_json) {}

  void format(const spdlog::details::log_msg& entry, const std::tm& /*time*/,
              spdlog::memory_buf_t& line) override {
    const std::string text = Printable({entry.payload.data(), entry.payload.size()});
    line.append(as_json_ ? nlohmann::json(text).dump() : text);
  }

  std::unique_ptr<custom_flag_formatter> clone() const override {
    return std::make_unique<Message>(as_json_);
  }

 private:
  bool as_json_;
};

// Any client can make gRPC complain, at any rate and with its headers quoted.
// Its last words before it aborts are always worth having.
void LogForGrpc(gpr_log_func_args* entry) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets the environment.
  const bool wanted = std::getenv("GRPC_VERBOSITY") != nullptr;
  if (wanted || std::string_view(entry->message).starts_with("assertion failed"))
    spdlog::warn("grpc: {}", entry->message);
}

}  // namespace

void SetUpLog(bool as_json) {
  auto formatter = std::make_unique<spdlog::pattern_formatter>(
      as_json ? spdlog::pattern_time_type::utc : spdlog::pattern_time_type::local);
  formatter->add_flag<Message>('*', as_json)
      .set_pattern(as_json ? R"({"time":"%Y-%m-%dT%T.%eZ","level":"%l","message":%*})"
                           : "%Y-%m-%d %T.%e %^%l%$ %*");
  spdlog::set_default_logger(spdlog::stderr_color_mt("spotter"));
  spdlog::set_formatter(std::move(formatter));
  gpr_set_log_function(LogForGrpc);
  // A malformed request is its sender's news, and must not fill the log.
  google::protobuf::SetLogHandler(nullptr);
}

}  // namespace spotter::server
