;;; A moving collector that stops threads by signal and scans their stacks conservatively, errors
;;; raised by trap instructions, backtraces, the compiler, and calls into C.
(defun deep (depth at-bottom)
  (if (zerop depth)
      (funcall at-bottom)
      (let ((held (princ-to-string depth)))
        (+ (deep (1- depth) at-bottom) (length held)))))

(defun collect ()
  (sb-ext:gc)
  0)

(defun trapped (depth)
  (block caught
    (handler-bind ((type-error
                     (lambda (condition)
                       (declare (ignore condition))
                       (return-from caught (count 'deep (sb-debug:list-backtrace) :key #'car)))))
      (deep depth (lambda () (car (read-from-string "1")))))))

(defun compiled ()
  (funcall (compile nil '(lambda (n) (loop for i below n sum (round (* 10 (sinh (/ i 1d2)))))))
           200))

(defun sorted ()
  (nth 100 (sort (loop for i below 200 collect (mod (* i 7919) 1009)) #'<)))

(loop repeat (parse-integer (second sb-ext:*posix-argv*))
      until (probe-file "stop")
      do (let ((other (sb-thread:make-thread (lambda () (deep 500 #'collect)))))
           (format t "~{~a~^ ~}~%"
                   (list (deep 2000 #'collect) (loop for depth below 10 sum (trapped depth))
                         (compiled) (sorted) (sb-thread:join-thread other)))
           (finish-output)))
