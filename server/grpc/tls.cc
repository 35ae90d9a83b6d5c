#include "server/grpc/tls.h"

#include <grpcpp/security/server_credentials.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "kernels/status.h"

namespace spotter::server {
namespace {

constexpr unsigned kRereadSeconds = 5;

// gRPC would start with files that it cannot use, and then fail every handshake.
absl::Status Check(const Tls& tls) {
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context(SSL_CTX_new(TLS_server_method()),
                                                                  SSL_CTX_free);
  if (context == nullptr) return absl::InternalError("OpenSSL cannot start");
  // Otherwise an encrypted key makes it ask on the terminal.
  SSL_CTX_set_default_passwd_cb(context.get(), [](char*, int, int, void*) { return -1; });
  const auto refuse = [](const std::filesystem::path& file, const char* wanted) {
    const auto error = ERR_get_error();
    ERR_clear_error();
    if (ERR_SYSTEM_ERROR(error)) return absl::ErrnoToStatus(ERR_GET_REASON(error), file.string());
    return Invalid(file.string(), " is not ", wanted, " (",
                   absl::NullSafeStringView(ERR_reason_error_string(error)), ")");
  };
  if (SSL_CTX_use_certificate_chain_file(context.get(), tls.certificate.c_str()) != 1)
    return refuse(tls.certificate, "a usable PEM certificate");
  if (SSL_CTX_use_PrivateKey_file(context.get(), tls.key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context.get()) != 1) {
    return refuse(tls.key, "that certificate's key, in PEM with no password");
  }
  if (!tls.client_ca.empty() && SSL_CTX_load_verify_file(context.get(), tls.client_ca.c_str()) != 1)
    return refuse(tls.client_ca, "a PEM certificate");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> CredentialsFor(const Tls& tls) {
  if (tls.certificate.empty() && tls.key.empty() && tls.client_ca.empty())
    return grpc::InsecureServerCredentials();
  if (tls.certificate.empty() || tls.key.empty())
    return Invalid("TLS needs both --tls-cert and --tls-key");
  SPOTTER_RETURN_IF_ERROR(Check(tls));
  grpc::experimental::TlsServerCredentialsOptions options(
      std::make_shared<grpc::experimental::FileWatcherCertificateProvider>(
          tls.key, tls.certificate, tls.client_ca, kRereadSeconds));
  options.watch_identity_key_cert_pairs();
  if (!tls.client_ca.empty()) {
    options.watch_root_certs();
    options.set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  }
  return grpc::experimental::TlsServerCredentials(options);
}

}  // namespace spotter::server
