- name: Install, enrol or upgrade
  ansible.builtin.include_tasks: "{{ item }}.yml"
  loop: [build, install, service]
  when: hoplab_agent_state == "present"

- name: Remove
  ansible.builtin.include_tasks: remove.yml
  when: hoplab_agent_state == "absent"
