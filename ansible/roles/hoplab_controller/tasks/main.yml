- name: Look for Docker's Compose plugin
  ansible.builtin.command: docker compose version
  register: hoplab_controller_plugin
  changed_when: false
  failed_when: false
  check_mode: false

- name: Check that Compose is there
  ansible.builtin.command:
    argv: "{{ hoplab_controller_command + ['version'] }}"
  changed_when: false
  check_mode: false

- name: Make the stack's folder
  ansible.builtin.file:
    path: "{{ hoplab_controller_folder }}"
    state: directory
    mode: "0755"

- name: Make a private folder for the secrets
  ansible.builtin.file:
    path: "{{ hoplab_controller_secrets }}"
    state: directory
    mode: "0700"
  delegate_to: localhost
  become: false

- name: Pack the last commit and the agents
  ansible.builtin.shell: >-
    {{ (role_path ~ '/../../../scripts/pack') | quote }} {{ hoplab_controller_sources | quote }}
    >{{ hoplab_controller_archive | quote }}
  delegate_to: localhost
  become: false
  changed_when: false

- name: Take their digest
  ansible.builtin.stat:
    path: "{{ hoplab_controller_archive }}"
  delegate_to: localhost
  become: false
  register: hoplab_controller_packed

# It is written last, so that a play which failed halfway is done again.
- name: See which sources the stack was last started from
  ansible.builtin.command: cat {{ (hoplab_controller_folder ~ "/.deployed") | quote }}
  register: hoplab_controller_deployed
  changed_when: false
  failed_when: false
  check_mode: false

- name: Replace the sources
  when: hoplab_controller_deployed.stdout != hoplab_controller_packed.stat.checksum
  block:
    - name: Refuse to write over a checkout or an unpacked bundle
      ansible.builtin.stat:
        path: "{{ hoplab_controller_folder }}/{{ item }}"
      loop: [.git, .venv]
      register: hoplab_controller_foreign
      failed_when: hoplab_controller_foreign.stat.exists

    # Only what goes into an image or a container. Your own files beside them stay.
    - name: Delete the old ones, since unpacking removes nothing
      ansible.builtin.file:
        path: "{{ hoplab_controller_folder }}/{{ item }}"
        state: absent
      loop: [.deployed, controller, dashboards, dist, docker, experiments, node-agent, requirements]

    - name: Unpack the new ones
      ansible.builtin.unarchive:
        src: "{{ hoplab_controller_archive }}"
        dest: "{{ hoplab_controller_folder }}"

- name: Write the settings
  ansible.builtin.copy:
    content: |
      {% for name, value in (hoplab_controller_usual | combine(hoplab_controller_settings)).items() %}
      {{ name }}={{ value }}
      {% endfor %}
    dest: "{{ hoplab_controller_folder }}/.env"
    mode: "0600"

- name: Start the stack, and build its image if the sources are new
  ansible.builtin.command:
    argv: "{{ hoplab_controller_command + ['up', '--detach'] + hoplab_controller_build + hoplab_controller_services }}"
    chdir: "{{ hoplab_controller_folder }}"
  vars:
    # Prometheus and Grafana read their files only at their start.
    hoplab_controller_build: >-
      {{ [] if hoplab_controller_deployed.stdout == hoplab_controller_packed.stat.checksum
         else ['--build', '--force-recreate'] }}
  register: hoplab_controller_up
  changed_when: hoplab_controller_up.stderr is search("(?i)creat")

- name: Note the sources that it was started from
  ansible.builtin.copy:
    content: "{{ hoplab_controller_packed.stat.checksum }}"
    dest: "{{ hoplab_controller_folder }}/.deployed"
    mode: "0644"

- name: Read the secrets
  ansible.builtin.command:
    argv: "{{ hoplab_controller_command + ['exec', '-T', 'controller', 'cat', '/var/lib/hoplab/server/' ~ item] }}"
    chdir: "{{ hoplab_controller_folder }}"
  loop: [enrol.token, user.token, grafana.password]
  register: hoplab_controller_read
  changed_when: false
  no_log: true

- name: Keep them on this machine
  ansible.builtin.copy:
    content: "{{ item.stdout }}\n"
    dest: "{{ hoplab_controller_secrets }}/{{ item.item }}"
    mode: "0600"
  loop: "{{ hoplab_controller_read.results }}"
  delegate_to: localhost
  become: false
  diff: false
  no_log: true
