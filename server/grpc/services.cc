#include "server/grpc/services.h"

#include "grpc/health/v1/health.grpc.pb.h"
#include "inference/inference.grpc.pb.h"
#include "server/grpc/handlers.h"
#include "server/inference/signature.h"
#include "spotter/v1/detection.grpc.pb.h"

namespace spotter::server {
namespace {

using grpc::ServerContext;

// Answers a client that has the token with what `make` returns.
template <typename Response, typename Make>
grpc::Status AnswerGuarded(const Gate& gate, const ServerContext& context, Response& response,
                           Make make) {
  if (const absl::Status allowed = CheckToken(gate, context); !allowed.ok()) return ToGrpc(allowed);
  absl::StatusOr<Response> made = make();
  if (!made.ok()) return ToGrpc(made.status());
  response = *std::move(made);
  return grpc::Status::OK;
}

using Detection = v1::DetectionService;
class DetectionService final : public Detection::WithGenericMethod_Detect<
                                   Detection::WithGenericMethod_DetectStream<Detection::Service>> {
 public:
  explicit DetectionService(const Backend& backend) : backend_(backend) {}

  grpc::Status ListModels(ServerContext* context, const v1::ListModelsRequest* /*request*/,
                          v1::ListModelsResponse* response) override {
    return AnswerGuarded(backend_.gate, *context, *response,
                         [&] { return backend_.api.ListModels(); });
  }

 private:
  const Backend& backend_;
};

using Inference = inference::GRPCInferenceService;
class InferenceService final : public Inference::WithGenericMethod_ModelInfer<Inference::Service> {
 public:
  explicit InferenceService(const Backend& backend) : backend_(backend) {}

  grpc::Status ServerLive(ServerContext* /*context*/,
                          const inference::ServerLiveRequest* /*request*/,
                          inference::ServerLiveResponse* response) override {
    response->set_live(!backend_.scheduler.HasStuckWorker());
    return grpc::Status::OK;
  }

  grpc::Status ServerReady(ServerContext* /*context*/,
                           const inference::ServerReadyRequest* /*request*/,
                           inference::ServerReadyResponse* response) override {
    response->set_ready(!backend_.scheduler.closed());
    return grpc::Status::OK;
  }

  grpc::Status ServerMetadata(ServerContext* context,
                              const inference::ServerMetadataRequest* /*request*/,
                              inference::ServerMetadataResponse* response) override {
    response->set_name("spotter");
    response->set_version(SPOTTER_VERSION);
    response->add_extensions("model_configuration");
    response->add_extensions("parameters");
    return ToGrpc(CheckToken(backend_.gate, *context));
  }

  grpc::Status ModelReady(ServerContext* context, const inference::ModelRequest* request,
                          inference::ModelReadyResponse* response) override {
    return AnswerGuarded(backend_.gate, *context, *response, [&] {
      inference::ModelReadyResponse answer;
      answer.set_ready(!backend_.scheduler.closed() && MetadataOf(backend_.api, *request).ok());
      return answer;
    });
  }

  grpc::Status ModelMetadata(ServerContext* context, const inference::ModelRequest* request,
                             inference::ModelMetadataResponse* response) override {
    return AnswerGuarded(backend_.gate, *context, *response,
                         [&] { return MetadataOf(backend_.api, *request); });
  }

  grpc::Status ModelConfig(ServerContext* context, const inference::ModelRequest* request,
                           inference::ModelConfigResponse* response) override {
    return AnswerGuarded(backend_.gate, *context, *response,
                         [&] { return ConfigOf(backend_.api, *request); });
  }

 private:
  const Backend& backend_;
};

namespace health = grpc::health::v1;
class HealthService final
    : public health::Health::WithGenericMethod_Watch<health::Health::Service> {
 public:
  explicit HealthService(const Scheduler& scheduler) : scheduler_(scheduler) {}

  grpc::Status Check(ServerContext* /*context*/, const health::HealthCheckRequest* request,
                     health::HealthCheckResponse* response) override {
    *response = HealthOf(scheduler_, request->service());
    if (response->status() != health::HealthCheckResponse::SERVICE_UNKNOWN) return grpc::Status::OK;
    return {grpc::NOT_FOUND, "unknown service"};
  }

 private:
  const Scheduler& scheduler_;
};

}  // namespace

std::vector<std::unique_ptr<grpc::Service>> MakeServices(const Backend& backend) {
  std::vector<std::unique_ptr<grpc::Service>> services;
  services.push_back(std::make_unique<DetectionService>(backend));
  services.push_back(std::make_unique<InferenceService>(backend));
  services.push_back(std::make_unique<HealthService>(backend.scheduler));
  return services;
}

}  // namespace spotter::server
