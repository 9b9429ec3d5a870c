//! The variables that Kubernetes sets for Services whose names start with `doorbuster`.

use tokio::process::Command;

use crate::harness::{
    SECRET, new_database,
    program::{self, doorbuster, finish, with_settings},
};

/// Returns the variables of a Service with the TCP port 6379, named `tls-port`, and the UDP port 53.
fn list_service_variables(service: &str) -> [(String, &'static str); 10] {
    [
        ("SERVICE_HOST", "127.0.0.1"),
        ("SERVICE_PORT", "6379"),
        ("SERVICE_PORT_TLS_PORT", "6379"),
        ("PORT", "tcp://127.0.0.1:6379"),
        ("PORT_6379_TCP", "tcp://127.0.0.1:6379"),
        ("PORT_6379_TCP_PROTO", "tcp"),
        ("PORT_6379_TCP_PORT", "6379"),
        ("PORT_6379_TCP_ADDR", "127.0.0.1"),
        ("PORT_53_UDP", "udp://127.0.0.1:53"),
        ("PORT_53_UDP_ADDR", "127.0.0.1"),
    ]
    .map(|(suffix, value)| (format!("{service}_{suffix}"), value))
}

fn create_serve_command(settings: &[(&str, String)]) -> Command {
    let mut command = with_settings(doorbuster("serve --listen 127.0.0.1:0"), settings);
    let services = ["DOORBUSTER", "DOORBUSTER_REDIS", "DOORBUSTER_LOCK_1", "DOORBUSTER_REDIS_SERVICE"];
    command.envs(services.into_iter().flat_map(list_service_variables));
    command
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_starts_beside_service_variables_and_still_rejects_misspelt_settings() {
    let settings = new_database().await.settings(SECRET);
    program::start(create_serve_command(&settings), "is serving").await;

    for name in ["REDIS_ULR", "REDIS_PORT", "REDIS_HOST", "REDIS_SERVICE", "REDIS_PORT_MAIN_TCP"] {
        let mut command = create_serve_command(&settings);
        command.env(format!("DOORBUSTER_{name}"), "6379");
        let (exit_code, _, errors) = finish(command, "").await;
        assert_eq!(exit_code, 2);
        assert!(errors.contains(&format!("(DOORBUSTER_{name}) does not exist")), "{errors}");
    }
}
