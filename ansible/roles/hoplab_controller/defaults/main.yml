# The host needs Docker Engine with Compose. The images are built there, from these sources.
hoplab_controller_sources: "{{ role_path }}/../../.."
hoplab_controller_folder: /opt/hoplab
# Empty: [docker, compose], or else [docker-compose].
hoplab_controller_compose: []
# Where users reach the host. It goes into the links to Grafana.
hoplab_controller_address: >-
  {{ hoplab_agent_controller | default("") | split(",") | first | urlsplit("hostname")
     or ansible_host | default(inventory_hostname) }}
# Variables of docker-compose.yml, such as HOPLAB_LISTEN.
hoplab_controller_settings: {}
hoplab_controller_services: [controller, postgres, prometheus, grafana]
# On the machine that runs Ansible: gets enrol.token, user.token and grafana.password.
hoplab_controller_secrets: "{{ playbook_dir }}/secrets"
