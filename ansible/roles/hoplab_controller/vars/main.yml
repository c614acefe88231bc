hoplab_controller_command: >-
  {{ hoplab_controller_compose or (['docker-compose'] if hoplab_controller_plugin.rc else ['docker', 'compose']) }}
hoplab_controller_archive: "{{ hoplab_controller_secrets }}/sources.tar"
hoplab_controller_host: >-
  {{ '[' ~ hoplab_controller_address ~ ']' if ':' in hoplab_controller_address else hoplab_controller_address }}
hoplab_controller_grafana: "{{ hoplab_controller_settings.HOPLAB_GRAFANA_LISTEN | default(3000) | string }}"
# Grafana asks for a password, so it may listen where the links lead.
hoplab_controller_usual:
  HOPLAB_GRAFANA_LISTEN: "{{ hoplab_controller_grafana }}"
  HOPLAB_GRAFANA_URL: http://{{ hoplab_controller_host }}:{{ hoplab_controller_grafana | split(':') | last }}
