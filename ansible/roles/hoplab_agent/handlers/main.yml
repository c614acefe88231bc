- name: Set the country now
  ansible.builtin.command: iw reg set {{ hoplab_agent_country }}
  changed_when: true
  # A machine without Wi-Fi has nothing to set.
  failed_when: false

- name: Reload systemd
  ansible.builtin.systemd_service:
    daemon_reload: true

- name: Restart the agent
  ansible.builtin.systemd_service:
    name: hoplab-agent
    state: restarted
    daemon_reload: true
  when: not ansible_check_mode
