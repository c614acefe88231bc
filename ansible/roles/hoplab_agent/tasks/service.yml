- name: Make the agent's folder
  ansible.builtin.file:
    path: "{{ hoplab_agent_folder }}"
    state: directory
    mode: "0700"

- name: See whether the node is enrolled
  ansible.builtin.stat:
    path: "{{ hoplab_agent_folder }}/enrolled"
  register: hoplab_agent_enrolment

- name: Enrol
  when: not hoplab_agent_enrolment.stat.exists
  block:
    - name: Check that there is a token
      ansible.builtin.assert:
        quiet: true
        that: hoplab_agent_token_file is file
        fail_msg: Set hoplab_agent_token_file to the controller's enrol.token.

    - name: Lend the node the enrolment token
      ansible.builtin.copy:
        src: "{{ hoplab_agent_token_file }}"
        dest: "{{ hoplab_agent_folder }}/enrol.token"
        mode: "0600"
      no_log: true
      diff: false
      notify: Restart the agent

- name: Install the service
  ansible.builtin.template:
    src: hoplab-agent.service.j2
    dest: /etc/systemd/system/hoplab-agent.service
    mode: "0644"
  notify: Restart the agent

- name: Apply the changes
  ansible.builtin.meta: flush_handlers

- name: Start the service
  ansible.builtin.systemd_service:
    name: hoplab-agent
    state: started
    enabled: true
  when: not ansible_check_mode

- name: Wait for the controller to accept the node
  ansible.builtin.wait_for:
    path: "{{ hoplab_agent_folder }}/enrolled"
    timeout: 60
    msg: The node did not enrol. `journalctl -u hoplab-agent` on it says why.
  when: not ansible_check_mode

- name: Take the token back
  ansible.builtin.file:
    path: "{{ hoplab_agent_folder }}/enrol.token"
    state: absent
