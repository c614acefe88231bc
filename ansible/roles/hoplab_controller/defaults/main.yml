# The host needs Docker Engine with Compose. The images are built there, from these sources.
hoplab_controller_sources: "{{ role_path }}/../../.."
hoplab_controller_folder: /opt/hoplab
hoplab_controller_compose: [docker, compose]
# Variables of docker-compose.yml, such as HOPLAB_LISTEN.
hoplab_controller_settings: {}
hoplab_controller_services: [controller, postgres, prometheus, grafana]
# On the machine that runs Ansible: gets enrol.token, user.token and grafana.password.
hoplab_controller_secrets: "{{ playbook_dir }}/secrets"
