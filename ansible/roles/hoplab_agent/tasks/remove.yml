- name: Look for the service
  ansible.builtin.stat:
    path: /etc/systemd/system/hoplab-agent.service
  register: hoplab_agent_unit

- name: Stop the agent, which restores the node
  ansible.builtin.systemd_service:
    name: hoplab-agent
    state: stopped
    enabled: false
  when: hoplab_agent_unit.stat.exists

- name: Delete its files
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop: "{{ hoplab_agent_files + [hoplab_agent_folder] * (hoplab_agent_purge | bool | int) }}"
  vars:
    hoplab_agent_files:
      - /etc/systemd/system/hoplab-agent.service
      - /usr/local/bin/hoplab-agent
  notify: Reload systemd
