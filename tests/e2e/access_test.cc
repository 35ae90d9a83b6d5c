// Tokens, TLS, and what the log gives away.

#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "tests/e2e/camera.h"
#include "tests/server/raw_call.h"
#include "tests/support/status.h"

namespace spotter::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

void ExpectRefusedStart(const Strings& flags, const std::string& cause,
                        const Strings& environment = {}) {
  ServerProcess server(flags, environment);
  EXPECT_EQ(server.Wait(), 1) << cause;
  EXPECT_THAT(server.err(), HasSubstr(cause));
}

TEST(ServerAccess, TheTokenGuardsEveryCallThatRunsOrDescribesAModel) {
  const TemporaryFolder folder;
  WriteBytes(folder.path() / "token", "\uFEFFs3cret \r\n");
  const RunningServer from_file({"--token-file", folder.path() / "token"}, {"SPOTTER_TOKEN=other"});
  const RunningServer from_variable({}, {"SPOTTER_TOKEN=s3cret"});
  for (const RunningServer* server : {&from_file, &from_variable}) {
    for (const std::string token : {"", "s3cre", "s3crets", "S3CRET", "other", "s3cret"}) {
      const Client client({.server = server->grpc(), .token = token});
      const auto code =
          token == "s3cret" ? absl::StatusCode::kOk : absl::StatusCode::kUnauthenticated;
      EXPECT_EQ(client.Detect(StripRequest()).status().code(), code) << token;
      EXPECT_EQ(client.ListModels().status().code(), code) << token;
    }
    EXPECT_EQ(Camera(*server, "").Finish(), grpc::UNAUTHENTICATED);
    EXPECT_EQ(RawCall(server->grpc(), "/grpc.health.v1.Health/Check").Send("").Read(), "\x08\x01");
    EXPECT_THAT(server->Get("/readyz"), StartsWith("HTTP/1.1 200"));
    EXPECT_THAT(server->Get("/metrics"), Not(HasSubstr("builtin")));
    EXPECT_THAT(server->err(), Not(HasSubstr("s3cre")));

    const auto detect = [&](const Strings& environment) {
      Process cli(SPOTTER_CLI, {"detect", "--server", server->grpc(), SPOTTER_PHOTO}, environment);
      const int exit_code = cli.Wait();
      return absl::StrCat(exit_code, " ", cli.err());
    };
    EXPECT_EQ(detect({"SPOTTER_TOKEN=s3cret"}), "0 ");
    EXPECT_THAT(detect({}), HasSubstr("--token-file"));
  }
  EXPECT_TRUE(Refused(Client({.token = "two\nlines"}).ListModels(), "one word"));
}

TEST(ServerAccess, ALostTokenStopsTheStart) {
  const TemporaryFolder folder;
  const std::string file = folder.path() / "token";
  ExpectRefusedStart({"--token-file", file}, "No such file");
  ExpectRefusedStart({}, "SPOTTER_TOKEN: the token is empty", {"SPOTTER_TOKEN="});
  for (const char* variable : {"SPOTTER_TOKEN_FILE=", "SPOTTER_TLS_CLIENT_CA="})
    EXPECT_EQ(ServerProcess({}, {variable}).Wait(), 2);
  WriteBytes(file, "\n");
  ExpectRefusedStart({"--token-file", file}, "the token is empty");
  WriteBytes(file, "one\ntwo\n");
  ExpectRefusedStart({"--token-file", file}, "one word");
}

class ServerTls : public testing::Test {
 protected:
  // A certificate for 127.0.0.1 that signs itself, in NAME.pem and NAME.key.
  ClientTls Make(const std::string& name) const {
    Process openssl("/usr/bin/openssl",
                    {"req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                     "-nodes", "-subj", "/CN=" + name, "-addext", "subjectAltName=IP:127.0.0.1",
                     "-out", File(name + ".pem"), "-keyout", File(name + ".key")});
    EXPECT_EQ(openssl.Wait(), 0) << openssl.err();
    return {.certificate = ReadBytes(File(name + ".pem")), .key = ReadBytes(File(name + ".key"))};
  }
  std::string File(const std::string& name) const { return folder_.path() / name; }

  static bool Serves(const RunningServer& server, std::optional<ClientTls> tls) {
    return Client({.server = server.grpc(), .tls = std::move(tls)}).Detect(StripRequest()).ok();
  }

 private:
  TemporaryFolder folder_;
};

TEST_F(ServerTls, ServesThoseWhoTrustItAndTakesARenewedCertificate) {
  const std::string first = Make("server").certificate;
  const RunningServer server({"--tls-cert", File("server.pem"), "--tls-key", File("server.key")});
  EXPECT_TRUE(Serves(server, ClientTls{first}));
  EXPECT_FALSE(Serves(server, ClientTls{Make("stranger").certificate}));
  EXPECT_FALSE(Serves(server, std::nullopt));
  EXPECT_THAT(server.err(), Not(HasSubstr("andshake")));
  WriteBytes(File("server.key"), "");
  EXPECT_TRUE(Serves(server, ClientTls{first}));
  EXPECT_THAT(server.err(), HasSubstr("the old TLS files stay in use: " + File("server.key")));
  const std::string renewed = Make("server").certificate;
  EXPECT_TRUE(Serves(server, ClientTls{renewed}));
  EXPECT_FALSE(Serves(server, ClientTls{first}));
}

TEST_F(ServerTls, MayAskForTheClientsCertificate) {
  const std::string ca = Make("server").certificate;
  const ClientTls robot = Make("robot");
  const ClientTls stranger = Make("stranger");
  const RunningServer server({"--tls-cert", File("server.pem"), "--tls-key", File("server.key"),
                              "--tls-client-ca", File("robot.pem")});
  EXPECT_TRUE(Serves(server, ClientTls{ca, robot.certificate, robot.key}));
  EXPECT_FALSE(Serves(server, ClientTls{ca, stranger.certificate, stranger.key}));
  EXPECT_FALSE(Serves(server, ClientTls{ca}));
  Process cli(SPOTTER_CLI, {"models", "--server", server.grpc(), "--tls-ca", File("server.pem"),
                            "--tls-cert", File("robot.pem"), "--tls-key", File("robot.key")});
  EXPECT_EQ(cli.Wait(), 0) << cli.err();
}

TEST_F(ServerTls, NamesTheFileThatItCannotUse) {
  Make("a");
  Make("b");
  const auto with = [&](const char* certificate, const char* key, const char* ca) {
    return Strings{"--tls-cert", File(certificate), "--tls-key",
                   File(key),    "--tls-client-ca", File(ca)};
  };
  ExpectRefusedStart({"--tls-client-ca", File("a.pem")}, "needs both");
  ExpectRefusedStart(with("none.pem", "a.key", "b.pem"), "none.pem: No such file");
  ExpectRefusedStart(with("a.key", "a.pem", "b.pem"), "a.key is not a usable PEM certificate");
  ExpectRefusedStart(with("a.pem", "b.key", "b.pem"), "b.key is not that certificate's key");
  ExpectRefusedStart(with("a.pem", "a.key", "b.key"), "b.key is not a PEM certificate");
}

TEST(ServerLog, IsOneJsonObjectForEachLineOnRequest) {
  const RunningServer server({"--log-format", "json"});
  ServerProcess failing({"--log-format", "json", "--grpc", "\"a\nb\xff"});
  EXPECT_EQ(failing.Wait(), 1);
  nlohmann::json entry;
  const std::string log = server.err() + failing.err();
  for (const absl::string_view line : absl::StrSplit(log, '\n', absl::SkipEmpty())) {
    entry = nlohmann::json::parse(line);
    EXPECT_THAT(entry.at("time").get<std::string>(), testing::MatchesRegex("[-0-9]+T[:.0-9]+Z"));
  }
  EXPECT_EQ(entry.at("level"), "error");
  EXPECT_THAT(entry.at("message").get<std::string>(), StartsWith("--grpc: "));
}

}  // namespace
}  // namespace spotter::test
