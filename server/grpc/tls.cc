#include "server/grpc/tls.h"

#include <cerrno>
#include <fstream>
#include <optional>
#include <sstream>
#include <utility>

#include <grpc/grpc_security.h>
#include <grpcpp/security/server_credentials.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include "kernels/status.h"

namespace spotter::server {
namespace {

struct Pems {
  bool operator==(const Pems&) const = default;

  std::string certificate;
  std::string key;
  std::string client_ca;
};

absl::StatusOr<Pems> Read(const Tls& tls) {
  Pems pems;
  for (const auto& [file, text] : {std::pair(tls.certificate, &pems.certificate),
                                   {tls.key, &pems.key},
                                   {tls.client_ca, &pems.client_ca}}) {
    if (file.empty()) continue;
    const std::ifstream stream(file);
    if (!stream) return absl::ErrnoToStatus(errno, file.string());
    *text = (std::ostringstream() << stream.rdbuf()).str();
  }
  return pems;
}

// The first of its kind in the text, or null. An encrypted key gets no password.
template <typename Object>
auto Parse(const std::string& pem, Object* (*read)(BIO*, Object**, pem_password_cb*, void*),
           void (*free)(Object*)) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> text(BIO_new_mem_buf(pem.c_str(), -1), BIO_free);
  pem_password_cb* const no_password = [](char*, int, int, void*) { return -1; };
  return std::unique_ptr<Object, decltype(free)>(read(text.get(), nullptr, no_password, nullptr),
                                                 free);
}

// Given files that it cannot use, gRPC aborts or fails every handshake.
absl::Status Check(const Tls& tls, const Pems& pems) {
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context(SSL_CTX_new(TLS_server_method()),
                                                                  SSL_CTX_free);
  if (context == nullptr) return absl::InternalError("OpenSSL cannot start");
  const auto refuse = [](const std::filesystem::path& file, const char* wanted) {
    const absl::string_view reason =
        absl::NullSafeStringView(ERR_reason_error_string(ERR_get_error()));
    ERR_clear_error();
    return Invalid(file.string(), " is not ", wanted, " (", reason, ")");
  };
  const auto certificate = Parse(pems.certificate, PEM_read_bio_X509, X509_free);
  if (SSL_CTX_use_certificate(context.get(), certificate.get()) != 1)
    return refuse(tls.certificate, "a usable PEM certificate");
  const auto key = Parse(pems.key, PEM_read_bio_PrivateKey, EVP_PKEY_free);
  if (SSL_CTX_use_PrivateKey(context.get(), key.get()) != 1 ||
      SSL_CTX_check_private_key(context.get()) != 1) {
    return refuse(tls.key, "that certificate's key, in PEM with no password");
  }
  if (!tls.client_ca.empty() && Parse(pems.client_ca, PEM_read_bio_X509, X509_free) == nullptr)
    return refuse(tls.client_ca, "a PEM certificate");
  return absl::OkStatus();
}

// gRPC's own file watcher takes whatever it finds, such as a key that is half written.
class RenewingCredentials final : public grpc::ServerCredentials {
 public:
  RenewingCredentials(Tls tls, Pems first) : tls_(std::move(tls)), seen_(std::move(first)) {}

 private:
  void SetAuthMetadataProcessor(const std::shared_ptr<grpc::AuthMetadataProcessor>&) override {}

  int AddPortToServer(const std::string& address, grpc_server* server) override {
    grpc_server_credentials* credentials = grpc_ssl_server_credentials_create_with_options(
        grpc_ssl_server_credentials_create_options_using_config_fetcher(
            tls_.client_ca.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                                   : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY,
            Fetch, this));
    const int port = grpc_server_add_http2_port(server, address.c_str(), credentials);
    grpc_server_credentials_release(credentials);
    return port;
  }

  // gRPC calls this at the start and before each handshake, one call at a time.
  static grpc_ssl_certificate_config_reload_status Fetch(
      void* credentials, grpc_ssl_server_certificate_config** config) {
    auto& self = *static_cast<RenewingCredentials*>(credentials);
    if (std::exchange(self.started_, true) && !self.HasRenewal())
      return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
    const Pems& pems = *self.seen_;
    const grpc_ssl_pem_key_cert_pair pair = {pems.key.c_str(), pems.certificate.c_str()};
    // gRPC wants roots even where it asks no client for a certificate.
    *config = grpc_ssl_server_certificate_config_create(
        (pems.client_ca.empty() ? pems.certificate : pems.client_ca).c_str(), &pair, 1);
    return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW;
  }

  bool HasRenewal() {
    absl::StatusOr<Pems> now = Read(tls_);
    if (now == seen_) return false;
    seen_ = std::move(now);
    const absl::Status status = seen_.ok() ? Check(tls_, *seen_) : seen_.status();
    if (tls_.report_renewal) tls_.report_renewal(status);
    return status.ok();
  }

  const Tls tls_;
  absl::StatusOr<Pems> seen_;
  bool started_ = false;
};

}  // namespace

absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> CredentialsFor(const Tls& tls) {
  if (tls.certificate.empty() && tls.key.empty() && tls.client_ca.empty())
    return grpc::InsecureServerCredentials();
  if (tls.certificate.empty() || tls.key.empty())
    return Invalid("TLS needs both --tls-cert and --tls-key");
  SPOTTER_ASSIGN_OR_RETURN(Pems pems, Read(tls));
  SPOTTER_RETURN_IF_ERROR(Check(tls, pems));
  return std::make_shared<RenewingCredentials>(tls, std::move(pems));
}

}  // namespace spotter::server
