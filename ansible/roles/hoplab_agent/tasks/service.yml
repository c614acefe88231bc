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

# The join command runs the same, so both give the same unit.
- name: Turn the radios on, start the service, and wait for the controller to accept a new node
  ansible.builtin.command:
    argv: "{{ ['/usr/local/bin/hoplab-agent', 'install'] + hoplab_agent_values + hoplab_agent_switches }}"
  vars:
    hoplab_agent_options:
      --controller: "{{ hoplab_agent_controller }}"
      --name: "{{ hoplab_agent_name }}"
      --interface: "{{ hoplab_agent_interface }}"
      --label: "{{ hoplab_agent_labels.items() | map('join', '=') | join(',') }}"
      --meter: "{{ hoplab_agent_meter }}"
      --allow: "{{ hoplab_agent_allow | join(',') }}"
      --wifi-quirks: "{{ hoplab_agent_wifi_quirks | join(',') }}"
      --bluetooth: "{{ '' if hoplab_agent_bluetooth | bool else 'none' }}"
      --country: "{{ hoplab_agent_country }}"
      --state-dir: "{{ hoplab_agent_folder }}"
      --token-file: "{{ '' if hoplab_agent_enrolment.stat.exists else hoplab_agent_folder ~ '/enrol.token' }}"
    hoplab_agent_values: "{{ hoplab_agent_options.items() | selectattr('1') | map('join', '=') | list }}"
    hoplab_agent_switches: >-
      {{ ['--one-radio'] * (hoplab_agent_one_radio | bool | int) + ['--dry-run'] * (ansible_check_mode | int)
         + ['--restart'] * ((hoplab_agent_packages is changed or hoplab_agent_bluez is changed) | int) }}
  register: hoplab_agent_installed
  changed_when: hoplab_agent_installed.stdout is search("^(done|to do):", multiline=true)
  check_mode: false
  # In a check, a new program is not there to ask.
  when: not (ansible_check_mode and (hoplab_agent_program is changed or not hoplab_agent_enrolment.stat.exists))
